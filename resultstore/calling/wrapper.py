"""`wrap_model`: an SDK's method that prepares its request, records the usage and retries an overflow."""

import copy
import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from ..engine import Engine
from ..errors import InvalidInput
from ..formats import Dialect, dialect_named, dialect_of_request
from ..formats.asking import Answer, Call, CannotAsk, read_answer
from ..formats.tools import convert_tool
from ..formats.wire import given, nested_field
from ..history import Wire
from ..loops import has_callers_loop
from ..offloading.signatures import is_async
from . import genai
from .cache_control import CacheControl
from .drivers import AsyncDriver, Driver
from .exchange import Exchange
from .sdk_call import SdkCall
from .streams import AnthropicStreamManager, AsyncStream, BedrockEvents, Stream
from .tool_runner import wrap_tool_runner

Method = Callable[..., Any]

_FORMAT_OF_MODULE = {
    "anthropic.": "anthropic",
    "openai.resources.chat": "chat",
    "openai.resources.responses": "responses",
    "google.genai.models": "gemini",
    "botocore.client": "converse",
    "litellm.": "chat",
}
_LITELLM_FUNCTIONS = ("completion", "acompletion")
_STREAMING_METHODS = ("generate_content_stream", "_generate_content_stream", "converse_stream")
_METHODS_WITH_A_HISTORY = {
    "gemini": ("generate_content", "generate_content_stream"),
    "converse": ("converse", "converse_stream"),
}
_UNWRAPPABLE = ("anthropic._response", "openai._response", "openai._legacy_response", "google.genai.chats")


class OwnTools(NamedTuple):
    """The model's tools for reading back."""

    schemas: Callable[[str], list[Wire]]
    """In a format."""
    call: Callable[[str, Wire], str]


class _IsAsync(Exception):
    """A function that looked sync, such as a lambda, has returned a coroutine. It has sent nothing yet."""


def wrap_model(engine: Engine, tools: OwnTools, create: Any, format: str | None) -> Method:
    if isinstance(create, functools.partial) and not create.args:  # its keywords are part of the request
        return functools.partial(wrap_model(engine, tools, create.func, format), **create.keywords)
    _require_wrappable(create)
    method = _Method(engine, tools, create, format)
    if method.sdk == "gemini":
        return _wrap_genai(engine, tools, create)
    if method.name == "tool_runner":
        send = _Method(engine, tools, create.__self__.create, format).wrapped()
        return wrap_tool_runner(create, send, tools.schemas("anthropic"), tools.call, is_async(send))
    if method.name in _LITELLM_FUNCTIONS:
        return _with_positional_arguments(method.wrapped())
    if method.name == "stream" and method.sdk == "anthropic":
        return functools.wraps(create)(lambda **arguments: method.stream_manager(arguments))
    if method.name == "stream":
        return _wrap_openai_stream(engine, tools, create.__self__, format)
    return method.wrapped()


def _wrap_openai_stream(engine: Engine, tools: OwnTools, resource: Any, format: str | None) -> Method:
    """OpenAI's helper calls its resource's `create`, and raises if a second response announces itself."""
    ours = copy.copy(resource)  # others share the original
    ours.create = _Method(engine, tools, resource.create, format, holds_opening=True).wrapped()
    return ours.stream  # type: ignore[no-any-return]


def _require_wrappable(create: Any) -> None:
    defined_in = nested_field(create, "__globals__", "__name__")  # the SDKs' wrappers copy another's `__module__`
    if not callable(create) or defined_in in _UNWRAPPABLE:
        raise InvalidInput(
            "wrap_model takes a method that is given the history, such as client.chat.completions.create or "
            "client.models.generate_content. For with_raw_response and with_streaming_response, use session.prepare."
        )
    methods = _METHODS_WITH_A_HISTORY.get(_sdk_of(create) or "")
    if methods and create.__name__ not in methods:
        raise InvalidInput(f"wrap_model takes this client's {' or '.join(methods)}, not {create.__name__}")


def _sdk_of(create: Any) -> str | None:
    module = getattr(create, "__module__", None) or ""
    return next((format for prefix, format in _FORMAT_OF_MODULE.items() if module.startswith(prefix)), None)


def _with_positional_arguments(wrapped: Method) -> Method:
    """LiteLLM's functions, unlike the SDKs' methods, also take the model and the messages by position."""

    def call(model: str, messages: Any = (), **arguments: Any) -> Any:
        return wrapped(model=model, messages=messages, **arguments)

    async def acall(*args: Any, **arguments: Any) -> Any:
        return await call(*args, **arguments)

    return functools.wraps(wrapped)(acall if is_async(wrapped) else call)


def _wrap_genai(engine: Engine, tools: OwnTools, create: Any) -> Method:
    """Where the SDK runs the tools itself, one call makes many requests. Then the method that sends each is wrapped."""
    one_request = _Method(engine, tools, create, "gemini").wrapped()

    # In the SDK's loop our tools are Python functions, which it declares itself.
    functions = [genai.as_function(tool, tools.call) for tool in tools.schemas("mcp")]
    declared_already = tools._replace(schemas=lambda format: [])
    resource = copy.copy(create.__self__)
    sender_name = f"_{create.__name__}"
    sender = _Method(engine, declared_already, getattr(create.__self__, sender_name), "gemini")
    setattr(resource, sender_name, sender.wrapped())
    whole_loop = getattr(resource, create.__name__)

    def call(**arguments: Any) -> Any:
        if not genai.calls_functions_itself(arguments):
            return one_request(**arguments)
        return whole_loop(**dialect_named("gemini").with_tools(arguments, functions))

    async def acall(**arguments: Any) -> Any:
        return await call(**arguments)

    return functools.wraps(create)(acall if is_async(create) else call)


class _Method:
    """One method of an SDK, or a function of the user's own that takes the same keywords."""

    def __init__(
        self, engine: Engine, tools: OwnTools, create: Any, format: str | None, *, holds_opening: bool = False
    ) -> None:
        self._engine = engine
        self._tools = tools
        self._create = create
        self._holds_opening = holds_opening
        self.sdk = _sdk_of(create)
        self.name = create.__name__ if self.sdk else ""
        self._format = format or self.sdk
        self._cache_control = CacheControl(create) if engine.policy.add_cache_control else None
        self._is_async = is_async(create) or is_async(inspect.unwrap(create))  # the SDKs put a sync decorator on top

    def wrapped(self) -> Method:
        async def acall(**arguments: Any) -> Any:
            return await self._finish_async(*self._begin(arguments))

        def call(**arguments: Any) -> Any:
            return acall(**arguments) if self._is_async else self._finish(*self._begin(arguments))

        return functools.wraps(self._create)(acall if self._is_async else call)

    def stream_manager(self, arguments: Wire) -> AnthropicStreamManager:
        exchange, _ = self._begin(arguments)
        return AnthropicStreamManager(exchange, self._send)

    def _begin(self, arguments: Wire) -> tuple[Exchange, bool]:
        """The exchange, and whether its reply is a stream."""
        arguments = given(arguments)
        if self.sdk == "gemini":
            arguments = genai.with_whole_contents(arguments)
        dialect = dialect_named(self._format) if self._format else dialect_of_request(arguments)
        streams = bool(arguments.get("stream")) or self.name in _STREAMING_METHODS
        adapter = SdkCall(
            arguments,
            dialect,
            self._tools.schemas(dialect.name),
            streams,
            call_with=functools.partial(self._own_call, dialect, streams),
            cache_control=self._cache_control if dialect.name == "anthropic" else None,
            refusals=self._engine.refusals,
        )
        return Exchange(self._engine, adapter, holds_opening=self._holds_opening), streams

    def _finish(self, exchange: Exchange, streams: bool) -> Any:
        driver = Driver(self._send_sync)
        try:
            reply = driver.run(exchange.open() if streams else exchange.reply())
        except _IsAsync:
            self._is_async = True
            return self._finish_async(exchange, streams)
        if isinstance(reply, BedrockEvents):
            return {**reply.response, "stream": Stream(exchange, driver)}
        return Stream(exchange, driver) if streams else reply

    async def _finish_async(self, exchange: Exchange, streams: bool) -> Any:
        driver = AsyncDriver(self._send)
        if not streams:
            return await driver.run(exchange.reply())
        await driver.run(exchange.open())
        return AsyncStream(exchange, driver)

    def _own_call(self, dialect: Dialect, streams: bool, request: Wire) -> Call:
        """It is sent as the caller's request was, streamed or not, since a server may take only one of the two."""
        if self.name in _LITELLM_FUNCTIONS:
            request = {**request, "no-log": True}  # which keeps it from the application's callbacks
        is_manager = self.name == "stream"  # Anthropic's, which sends once it is entered
        has_events = streams or is_manager

        def call() -> Answer:
            reply = self._send_sync(request)
            if not has_events:
                return read_answer(dialect, [reply])
            with reply if hasattr(reply, "__enter__") else nullcontext(reply) as events:
                return read_answer(dialect, events)

        async def acall() -> Answer:
            reply = self._send(request) if is_manager else await self._send(request)
            if not has_events:
                return read_answer(dialect, [reply])
            async with reply if hasattr(reply, "__aenter__") else nullcontext(reply) as events:
                return read_answer(dialect, [event async for event in events])

        is_async_manager = is_manager and type(self._create.__self__).__name__.startswith("Async")
        if not (self._is_async or is_async_manager):
            return call
        if not has_callers_loop():
            raise CannotAsk("the client is async, so the compaction must be too: use acompact")
        return acall

    def _send_sync(self, request: Wire) -> Any:
        reply = self._send(request)
        if inspect.iscoroutine(reply):
            reply.close()
            raise _IsAsync
        return BedrockEvents(reply) if self.name == "converse_stream" else reply

    def _send(self, request: Wire) -> Any:
        if self.name == "parse" and self.sdk == "chat" and request.get("tools"):
            request = _with_loose_tools_in_the_body(request)
        return self._create(**request)


def _with_loose_tools_in_the_body(request: Wire) -> Wire:
    """Chat's `parse` refuses tools that are not strict, as ours are not. It does not look at `extra_body`."""
    every = [convert_tool(tool, "chat") for tool in request["tools"]]
    strict = [tool for tool in request["tools"] if tool.get("function", {}).get("strict")]
    return {**request, "tools": strict, "extra_body": {"tools": every, **(request.get("extra_body") or {})}}
