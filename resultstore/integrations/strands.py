"""Strands Agents: `Agent(model, plugins=[ResultStorePlugin()])`."""

import copy
import sys
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any, Unpack

from ..calling import Adapter, Answer, Call, CannotAsk, Question
from ..engine import Request
from ..errors import ContextOverflow
from ..formats import dialect_named
from ..formats.asking import changed, require_plain_answer, text_in, without_thinking
from ..formats.caching import needs_markers
from ..history import Wire
from .apart import call_in_sync_run, run_apart
from .asking import ON_SERVER, OUTRANKED, changes_for, claudes_cache_lifetime, require_warm_turn
from .conversations import Conversation, Conversations, Options, fresh_id, missing_extra, model_with_total, running
from .streams import events_of

try:
    from strands import Agent
    from strands._async import is_run_async_bridge
    from strands.agent import SlidingWindowConversationManager
    from strands.event_loop.streaming import stream_messages
    from strands.hooks import AfterInvocationEvent
    from strands.middleware.stages import ExecuteToolContext, ExecuteToolStage, InvokeModelContext, InvokeModelStage
    from strands.plugins import Plugin
    from strands.tools.tools import PythonAgentTool
    from strands.types.content import split_system_prompt
    from strands.types.exceptions import ContextWindowOverflowException
except ImportError as error:
    raise missing_extra("strands") from error

_ID_IN_STATE = "resultstore_session"
_MODELS_ON_BOTO3 = ("strands.models.bedrock", "strands.models.sagemaker")

Events = AsyncGenerator[Any, None]


class ResultStorePlugin(Conversations, Plugin):
    """Gives each agent a session. List it last, so that it sees what is really sent.

    The session's id is `state["resultstore_session"]`, else that of the agent's session manager, else a fresh one.
    """

    name = "resultstore"

    def __init__(self, **options: Unpack[Options]) -> None:
        Conversations.__init__(self, **options)
        Plugin.__init__(self)

    def session(self, id: object = None) -> Conversation:
        """`id` may be the agent."""
        return super().session(_id_of(id) if isinstance(id, Agent) else id)

    def init_agent(self, agent: Agent) -> None:
        # Strands' default deletes all but 40 messages. It stays in place, as a saved session names its class.
        if type(agent.conversation_manager) is SlidingWindowConversationManager:
            agent.conversation_manager.window_size = sys.maxsize
        for spec in self._specs:
            agent.tool_registry.register_tool(_tool(spec))
        agent.add_middleware(InvokeModelStage, self._call_model)
        agent.add_middleware(ExecuteToolStage, self._call_tool)
        agent.hooks.add_callback(AfterInvocationEvent, self._finish_run)

    async def _finish_run(self, event: AfterInvocationEvent) -> None:
        if event.result and is_run_async_bridge():
            await self.session(event.agent).finish_notes()

    async def _call_model(self, context: InvokeModelContext, send: Callable[[Any], Any]) -> Events:
        session = self.session(context.agent)
        exchange = session.exchange(_ModelCall(context, self._call_model, session))
        try:
            async with aclosing(events_of(exchange, send)) as events:
                async for event in events:
                    yield event
        except ContextWindowOverflowException as error:
            # Strands would answer its own exception by deleting messages from the agent's history.
            raise ContextOverflow(f"The provider refused the request as too large: {error}") from error

    async def _call_tool(self, context: ExecuteToolContext, run: Callable[[Any], Any]) -> Events:
        session = self.session(context.agent)
        async with aclosing(run(context)) as events:
            while True:
                with session.running():  # not across a yield, or it would hold for whoever reads the events too
                    event = await anext(events, None)
                if event is None:
                    return
                yield event


def _id_of(agent: Agent) -> object:
    given = agent.state.get(_ID_IN_STATE)
    if given is not None:
        return given
    if agent._session_manager and getattr(agent._session_manager, "session_id", None):
        return agent.session_id
    # Strands' own random id has 32 bits, so two users would soon share one.
    id = fresh_id()
    agent.state.set(_ID_IN_STATE, id)
    return id


def _tool(spec: Wire) -> PythonAgentTool:
    async def call(use: Any, /, **_: Any) -> Any:
        answer = await running().acall_tool(spec["name"], use["input"])
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": answer}]}

    schema = {"json": spec["parameters"]}
    return PythonAgentTool(
        spec["name"], {"name": spec["name"], "description": spec["description"], "inputSchema": schema}, call
    )


class _ModelCall(Adapter):
    """Strands keeps its messages in the format of Bedrock's Converse, whatever the provider."""

    def __init__(self, context: InvokeModelContext, middleware: object, session: Conversation) -> None:
        self._session = session
        self._context = context
        self._middleware = middleware
        self._is_sync_run = is_run_async_bridge()
        config = context.model.get_config()
        self._config = config if isinstance(config, dict) else {}
        self._model = model_with_total(self._config.get("model_id") or "", context.model.context_window_limit)

    def request(self) -> Request:
        context = self._context
        return Request(
            context.messages,
            [{"toolSpec": spec} for spec in context.tool_specs],
            context.system_prompt,
            model=self._model,
            continues_on_server=context.model.stateful,
            cache_lifetime=claudes_cache_lifetime(self._config) if needs_markers(self._model.name) else None,
        )

    def payload(self, messages: list[Any] | None) -> InvokeModelContext:
        return self._context.replace(messages=messages or [])

    def usage(self, event: Any) -> Wire | None:
        if "stop" not in event:
            return None
        _reason, _message, usage, _metrics = event["stop"]
        return dict(usage)

    def calls(self, event: Any) -> list[tuple[str, str]]:
        if "stop" not in event:
            return []
        _reason, message, _usage, _metrics = event["stop"]
        uses = [block["toolUse"] for block in message["content"] if "toolUse" in block]
        return [(use["toolUseId"], use["name"]) for use in uses]

    def is_opening(self, event: Any) -> bool:
        return "messageStart" in event.get("event", ())

    def ends_turn(self, event: Any) -> bool | None:
        if "stop" not in event:
            return None
        return not self.calls(event)

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        context, name = self._context, self._model.name
        if context.model.stateful:
            raise CannotAsk(ON_SERVER)
        if _innermost_middleware(context.agent) != self._middleware:
            raise CannotAsk(OUTRANKED)
        require_plain_answer(
            forces_tool=context.tool_choice and "auto" not in context.tool_choice,
            requires_format=context.structured_output_model,
            has_hosted_tool=False,  # they are among the settings
        )
        require_warm_turn(name, messages)
        changes_for(question, name, self._config)  # a model that keeps them elsewhere is checked too
        model = _for_question(context.model, name, question)
        asked = dialect_named("converse").asking({"messages": messages}, question)["messages"]
        system_text, system_blocks = split_system_prompt(context.system_prompt)

        async def ask() -> Answer:
            stream = stream_messages(
                model,
                system_text,
                asked,
                context.tool_specs,
                tool_choice=context.tool_choice,
                system_prompt_content=system_blocks,
                invocation_state={},
                agent_metadata=getattr(context.agent, "_metadata", None),  # OpenAI's cache key is made from it
            )
            (last,) = [event async for event in stream if "stop" in event]
            reason, message, _usage, _metrics = last["stop"]
            return Answer(without_thinking(text_in(message["content"])), self.usage(last), reason == "max_tokens")

        if any(base.__module__ in _MODELS_ON_BOTO3 for base in type(model).__mro__):
            return partial(run_apart, ask)
        return call_in_sync_run(ask, model, self._session) if self._is_sync_run else ask


def _innermost_middleware(agent: Any) -> object:
    handlers = agent._middleware_registry._handlers[InvokeModelStage]
    return [each.handler for each in handlers if each.phase == "wrap"][-1]


def _for_question(model: Any, name: str, question: Question) -> Any:
    """Strands takes settings only from the model."""
    config = getattr(model, "config", None)
    if not isinstance(config, dict):
        return model
    twin = copy.copy(model)
    twin.config = changed(config, changes_for(question, name, config))
    return twin
