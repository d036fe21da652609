"""The OpenAI Agents SDK: `ResultStoreRunner().run(agent, input)` in place of `Runner.run(agent, input)`."""

import asyncio
import copy
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from ..errors import InvalidInput
from .conversations import Conversations, Options, fresh_id, missing_extra, running

try:
    from agents import Agent, Handoff, RunConfig, Runner
    from agents.result import RunResult, RunResultStreaming

    from .openai_agents_models import SERVER_STATE, ManagedProvider, OwnTool, managed, own_tool
except ImportError as error:
    raise missing_extra("agents") from error

AgentT = TypeVar("AgentT", bound=Agent[Any])


class ResultStoreRunner(Conversations):
    """`Runner`, with a session for each conversation. Its methods take `Runner`'s keywords and `session_id`.

    The session's id is `session_id`, else that of the SDK's `session`, else `conversation_id`, else a fresh one.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self._tools = [own_tool(spec) for spec in self._specs]
        self._closing: set[asyncio.Task[None]] = set()

    async def run(self, starting_agent: Agent[Any], input: Any, **keywords: Any) -> RunResult:
        with self._running(keywords) as provider:
            try:
                return await Runner.run(self.equip(starting_agent), input, **keywords)
            finally:
                await provider.aclose()

    def run_sync(self, starting_agent: Agent[Any], input: Any, **keywords: Any) -> RunResult:
        with self._running(keywords) as provider:
            try:
                result = Runner.run_sync(self.equip(starting_agent), input, **keywords)
                if running().notes_need_loop:  # the SDK has left its loop as the thread's own
                    asyncio.get_event_loop().run_until_complete(running().finish_notes())
                return result
            finally:
                if provider.loop:
                    provider.loop.run_until_complete(provider.aclose())

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **keywords: Any) -> RunResultStreaming:
        def close(_: object) -> None:
            task = asyncio.create_task(provider.aclose())
            self._closing.add(task)
            task.add_done_callback(self._closing.discard)

        with self._running(keywords) as provider:
            result = Runner.run_streamed(self.equip(starting_agent), input, **keywords)
        if result.run_loop_task:
            result.run_loop_task.add_done_callback(close)
        return result

    def equip(self, agent: AgentT) -> AgentT:
        """A copy that has the model's tools, as has every agent that it hands off to. `run` does this by itself."""
        return self._equip(agent, {})  # type: ignore[no-any-return]

    def _equip(self, agent: Any, copies: dict[int, tuple[Any, Any]]) -> Any:
        if id(agent) in copies:
            return copies[id(agent)][1]
        model = managed(agent.model)
        if model is agent.model and any(tool is self._tools[0] for tool in agent.tools):
            return agent
        twin = copy.copy(agent)
        copies[id(agent)] = agent, twin
        twin.model = model
        twin.tools = [tool for tool in agent.tools if type(tool) is not OwnTool] + self._tools
        twin.handoffs = [
            self._equip_handoff(target, copies) if isinstance(target, Handoff) else self._equip(target, copies)
            for target in agent.handoffs
        ]
        return twin

    def _equip_handoff(self, handoff: Handoff[Any, Any], copies: dict[int, tuple[Any, Any]]) -> Handoff[Any, Any]:
        async def invoke(context: Any, arguments: str) -> Any:
            return self._equip(await handoff.on_invoke_handoff(context, arguments), copies)

        twin = copy.copy(handoff)
        twin.on_invoke_handoff = invoke
        target = handoff._agent_ref and handoff._agent_ref()
        if target:  # a paused run finds its agents by this
            twin._agent_ref = weakref.ref(self._equip(target, copies))
        return twin

    @contextmanager
    def _running(self, keywords: dict[str, Any]) -> Iterator[ManagedProvider]:
        """Turns our keywords into `Runner`'s, in place."""
        id = _take_session_id(keywords)
        given = keywords.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        is_owned = isinstance(given, dict) and "model_provider" not in given
        provider = ManagedProvider(config.model_provider, is_owned)
        keywords["run_config"] = replace(config, model=managed(config.model), model_provider=provider)
        with self.session(id).running():
            yield provider


def _take_session_id(keywords: dict[str, Any]) -> object:
    """`session_id` is ours, so it is taken out."""
    candidates = (
        keywords.pop("session_id", None),
        getattr(keywords.get("session"), "session_id", None),
        keywords.get("conversation_id"),
    )
    for id in candidates:
        if id not in (None, ""):
            return id
    if any(map(keywords.get, SERVER_STATE)):
        raise InvalidInput("With the history on the server, pass session_id=, so that later runs can read back.")
    return fresh_id()
