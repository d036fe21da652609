"""The Agents SDK's models, made to send each request through an exchange."""

import asyncio
import copy
import dataclasses
import functools
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any, NamedTuple

from agents import (
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    Model,
    ModelProvider,
    ModelTracing,
    OpenAIResponsesWSModel,
)

from .. import engine
from ..calling import Adapter, Answer, AsyncDriver, Call, CannotAsk, Question
from ..formats import dialect_named
from ..formats.asking import require_plain_answer, text_in, without_thinking
from ..formats.caching import requested_lifetime
from ..history import Wire
from .asking import changes_for, question_messages
from .conversations import running, usage_of
from .streams import events_of

SERVER_STATE = ("previous_response_id", "auto_previous_response_id", "conversation_id")
_PARAMETERS = ("system_instructions", "input", "model_settings", "tools", "output_schema", "handoffs", "tracing")
_CLIENT_TOOLS = (FunctionTool, CustomTool, ApplyPatchTool, ComputerTool, LocalShellTool)


class Arguments(NamedTuple):
    positional: tuple[Any, ...]
    keywords: dict[str, Any]

    def pass_to(self, method: Callable[..., Any]) -> Any:
        return method(*self.positional, **self.keywords)


class OwnTool(FunctionTool):
    """Marks a request as ours."""


def own_tool(spec: Wire) -> FunctionTool:
    async def call(context: object, arguments: str) -> str:
        return await running().acall_tool(spec["name"], arguments)

    return OwnTool(spec["name"], spec["description"], spec["parameters"], call, strict_json_schema=False)


class ManagedProvider(ModelProvider):
    """`Runner` closes a provider only if it made it, so closing one that we made in its place falls to us."""

    def __init__(self, inner: ModelProvider, owned: bool) -> None:
        self._inner = inner
        self._owned = owned
        self.loop: asyncio.AbstractEventLoop | None = None

    def get_model(self, model_name: str | None) -> Any:
        self.loop = asyncio.get_running_loop()
        return managed(self._inner.get_model(model_name))

    async def aclose(self) -> None:
        if self._owned:
            await self._inner.aclose()


def managed(model: Any) -> Any:
    """A second face of the model, with the same state. The SDK tests a model's class, so a wrapper would not do."""
    if not isinstance(model, Model) or isinstance(model, _Managed):
        return model
    twin = copy.copy(model)
    twin.__dict__ = model.__dict__
    twin.__class__ = _managed_class(type(model))
    return twin


@functools.cache
def _managed_class(base: type) -> Any:
    return type(base.__name__, (_Managed, base), {})


class _Managed(Model):
    """An agent without our tools, such as one that runs as a tool, passes untouched."""

    async def get_response(self, *args: Any, **kwargs: Any) -> Any:
        send = super().get_response  # type: ignore[safe-super]
        call = _ModelCall(self, args, kwargs)
        if not call.is_ours:
            return await send(*args, **kwargs)
        driver = AsyncDriver(lambda arguments: arguments.pass_to(send))
        return await driver.run(running().exchange(call).reply())

    def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        stream = super().stream_response  # type: ignore[safe-super]
        call = _ModelCall(self, args, kwargs)
        if not call.is_ours:
            return stream(*args, **kwargs)
        return events_of(running().exchange(call), lambda arguments: arguments.pass_to(stream))


class _ModelCall(Adapter):
    def __init__(self, model: Model, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._args = args
        self._kwargs = kwargs
        self._given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
        self._model = model
        name = getattr(model, "model", None)
        self._name = name if isinstance(name, str) else ""
        self._on_server = any(map(kwargs.get, SERVER_STATE))
        tools = self._given["tools"]
        self.is_ours = any(type(tool) is OwnTool for tool in tools)
        # Any tools in a request replace a stored prompt's own, so ours are not sent alone.
        only_ours = all(type(tool) is OwnTool for tool in tools) and not self._given["handoffs"]
        self._leaves_tools_out = only_ours and kwargs.get("prompt") is not None

    def request(self) -> engine.Request:
        items = self._given["input"]
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        return engine.Request(
            [_claude_thinking(item) if "provider_data" in item else item for item in items],
            self._schemas(),
            self._given["system_instructions"],
            model=engine.Model(self._name),
            output_schema=self._output_schema(),
            can_read_back=not self._leaves_tools_out,
            continues_on_server=self._on_server,
            cache_lifetime=requested_lifetime(vars(self._given["model_settings"])),
        )

    def payload(self, messages: list[Any] | None) -> Arguments:
        return self._arguments(messages or [])

    def _arguments(self, messages: list[Any], **changes: Any) -> Arguments:
        changes["input"] = [wire.get("_item", wire) for wire in messages]
        if self._leaves_tools_out:
            changes["tools"] = []
        args = list(self._args)
        for at, name in enumerate(_PARAMETERS[: len(args)]):
            args[at] = changes.pop(name, args[at])
        return Arguments(tuple(args), self._kwargs | changes)

    def usage(self, event: Any) -> Wire | None:
        usage = getattr(_response_in(event), "usage", None)
        if not usage:
            return None
        cached = getattr(usage.input_tokens_details, "cached_tokens", None)
        return usage_of(usage.input_tokens, cached, usage.output_tokens)

    def error(self, event: Any) -> object:
        kind = getattr(event, "type", None)
        if kind == "response.failed":
            return event.response.error
        return event if kind in ("error", "response.error") else None

    def calls(self, event: Any) -> Iterable[tuple[str, str]]:
        for item in getattr(_response_in(event), "output", ()):
            if getattr(item, "call_id", None) and getattr(item, "name", None):
                yield item.call_id, item.name

    def is_opening(self, event: Any) -> bool:
        return dialect_named("responses").is_opening(event)

    def ends_turn(self, event: Any) -> bool | None:
        return not any(self.calls(event)) if _response_in(event) else None

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        given = self._given
        if self._on_server or given.get("prompt"):
            raise CannotAsk("the provider keeps this conversation or its prompt")
        if isinstance(self._model, OpenAIResponsesWSModel):
            raise CannotAsk("the model's one connection would make the next request wait")
        require_plain_answer(
            forces_tool=False,  # it is among the settings
            requires_format=self._output_schema() is not None,
            has_hosted_tool=not all(isinstance(tool, _CLIENT_TOOLS) for tool in given["tools"]),
        )
        settings = given["model_settings"]
        settings = dataclasses.replace(settings, **changes_for(question, self._name, vars(settings)))
        asked = [*messages, *question_messages(question, self._name, messages)]
        arguments = self._arguments(asked, model_settings=settings, tracing=ModelTracing.DISABLED)

        async def ask() -> Answer:
            unmanaged: Any = super(_Managed, self._model)
            response = await arguments.pass_to(unmanaged.get_response)
            replies = [item for item in response.output if item.type == "message"]
            text = "".join(text_in(reply.content) for reply in replies)
            is_cut_short = any(reply.status == "incomplete" for reply in replies)
            return Answer(without_thinking(text), self.usage(response), is_cut_short)

        running().notes_need_loop = True
        return ask

    def _output_schema(self) -> Wire | None:
        output = self._given["output_schema"]
        return None if output is None or output.is_plain_text() else output.json_schema()

    def _schemas(self) -> list[Wire]:
        schemas = []
        for tool in self._given["tools"]:
            if isinstance(tool, FunctionTool) and not tool.defer_loading:
                schemas.append(_schema(tool.name, tool.description, tool.params_json_schema))
        for handoff in self._given["handoffs"]:
            schemas.append(_schema(handoff.tool_name, handoff.tool_description, handoff.input_json_schema))
        return schemas


def _schema(name: str, description: str, parameters: Wire) -> Wire:
    return {"name": name, "description": description, "parameters": parameters}


def _response_in(event: Any) -> Any:
    """The finished response, if this is one or announces one."""
    kind = getattr(event, "type", None)
    if kind is None:
        return event
    return event.response if kind == "response.completed" else None


def _claude_thinking(item: Wire) -> Wire:
    """The SDK files Claude's signed thinking under a reasoning item, where `prepare` would not see it go stale."""
    blocks = (item["provider_data"] or {}).get("thinking_blocks")
    return {"role": "assistant", "content": None, "thinking_blocks": blocks, "_item": item} if blocks else item
