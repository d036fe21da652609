"""Pydantic AI: `Agent(model, capabilities=[ResultStoreCapability()])`."""

import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, Unpack

from ..calling import Adapter, Answer, AsyncDriver, Call, CannotAsk, Exchange, Question
from ..engine import Request
from ..formats.asking import changed, require_plain_answer
from ..formats.caching import needs_markers
from ..history import Wire
from .asking import OUTRANKED, WRAPPED, changes_for, claudes_cache_lifetime, question_messages
from .conversations import Conversation, Conversations, Options, missing_extra, model_with_total, running, usage_of

try:
    from pydantic_ai import FunctionToolset, RetryModelRequest, RunContext, Tool
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ModelFallback, RetryOnModelErrors
    from pydantic_ai.direct import model_request
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.models.fallback import FallbackModel
    from pydantic_ai.models.instrumented import InstrumentedModel
    from pydantic_ai.models.wrapper import WrapperModel

    from .pydantic_ai_messages import TRANSLATION
except ImportError as error:
    raise missing_extra("pydantic-ai") from error

_DRIVERS_OF_SYNC_RUNS = frozenset({"pydantic_graph._utils", "pydantic_ai._sync_stream"})


class ResultStoreCapability(Conversations, AbstractCapability[Any]):
    """Gives each conversation a session, whose id is the run's `conversation_id`."""

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        self._toolset = FunctionToolset[Any]([_tool(spec) for spec in self._specs], id="resultstore")
        self._calls: dict[object, tuple[_ModelCall, Exchange]] = {}
        """By run, the call that is under way. Pydantic AI sends it, and calls a hook for each part of the exchange."""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._toolset

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, args: Any, handler: Any, **_: Any) -> Any:
        with self.session(ctx.conversation_id).running():
            return await handler(args)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        try:
            result = await handler()
        finally:
            self._calls.pop(ctx.run_id, None)  # of a run that was cancelled in mid-call
        if _is_in_sync_run():
            await self.session(ctx.conversation_id).finish_notes()
        return result

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if ctx.run_id not in self._calls:  # else it is the retry
            session = self.session(ctx.conversation_id)
            call = _ModelCall(session, partial(_is_outranked, self, ctx))
            self._calls[ctx.run_id] = call, session.exchange(call)
        call, exchange = self._calls[ctx.run_id]
        call.context = request_context
        request_context.messages = await AsyncDriver().run(exchange.prepare())
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: m.ModelResponse
    ) -> m.ModelResponse:
        if ctx.run_id in self._calls:
            _, exchange = self._calls.pop(ctx.run_id)
            await AsyncDriver().run(exchange.observe(response, is_last=True))
        return response

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> m.ModelResponse:
        if ctx.run_id in self._calls:
            _, exchange = self._calls[ctx.run_id]
            if await AsyncDriver().run(exchange.should_retry(error)):
                raise RetryModelRequest from error
            del self._calls[ctx.run_id]
        raise error


def _tool(spec: Wire) -> Tool[Any]:
    async def call(**arguments: Any) -> str:
        return await running().acall_tool(spec["name"], arguments)

    tool = Tool.from_schema(call, spec["name"], spec["description"], spec["parameters"])
    tool.strict = False
    return tool


def _is_outranked(ours: AbstractCapability[Any], ctx: RunContext[Any]) -> bool:
    """Whether a capability prepares the request after we do. Those that only retry add nothing to it."""
    capabilities: list[AbstractCapability[Any]] = []
    (ctx.root_capability or ours).apply(capabilities.append)
    for capability in reversed(capabilities):
        if capability is ours or getattr(capability, "wrapped", None) is ours:
            return False
        if capability._has_prepare_model_request and not isinstance(capability, ModelFallback | RetryOnModelErrors):
            return True
    return False


def _is_in_sync_run() -> bool:
    """Pydantic AI has no sign of it but that the event loop was started by one of its own functions."""
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    return not _DRIVERS_OF_SYNC_RUNS.isdisjoint(modules)


def _has_fallback(model: object) -> bool:
    while isinstance(model, WrapperModel):
        model = model.wrapped
    return isinstance(model, FallbackModel)


class _ModelCall(Adapter):
    context: ModelRequestContext

    def __init__(self, session: Conversation, is_outranked: Callable[[], bool]) -> None:
        self._session = session
        self._mirror = session.mirror
        self._is_outranked = is_outranked

    def request(self) -> Request:
        context = self.context
        self._reflection = self._mirror.reflect(context.messages, TRANSLATION)
        parameters = context.model_request_parameters
        tools = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters_json_schema}
            for tool in (*parameters.function_tools, *parameters.output_tools)
            if not tool.defer_loading or tool.name in parameters.revealed_tool_names
        ]
        output = None if parameters.output_tools else parameters.output_object  # else it is among the tools
        system = "\n\n".join(part.content for part in parameters.instruction_parts or ())
        model = model_with_total(context.model.model_name, context.model.context_window)
        lifetime = claudes_cache_lifetime(self._settings()) if needs_markers(model.name) else None
        return Request(
            self._reflection.history(),
            tools,
            system,
            model=model,
            output_schema=output and output.json_schema,
            cache_lifetime=lifetime,
            is_mirrored=True,
        )

    def _settings(self) -> Wire:
        return {**(self.context.model.settings or {}), **(self.context.model_settings or {})}

    def payload(self, messages: list[Any] | None) -> list[m.ModelMessage]:
        return self._mirror.restore(self._reflection, messages or [], TRANSLATION)

    def usage(self, response: m.ModelResponse) -> Wire:
        return usage_of(response.usage.input_tokens, response.usage.cache_read_tokens, response.usage.output_tokens)

    def ends_turn(self, response: m.ModelResponse) -> bool:
        return not response.tool_calls

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        model, parameters = self.context.model, self.context.model_request_parameters
        if isinstance(model, InstrumentedModel):
            model = model.wrapped
        if self._is_outranked():
            raise CannotAsk(OUTRANKED)
        if _has_fallback(model):
            raise CannotAsk(WRAPPED)
        require_plain_answer(
            forces_tool=not parameters.allow_text_output,
            requires_format=parameters.output_object,
            has_hosted_tool=parameters.native_tools,
        )
        settings: Any = self._settings()
        settings = changed(settings, changes_for(question, model.model_name, settings))
        if model.settings and model.settings.get("stop_sequences"):  # left out, the model's own would apply
            settings["stop_sequences"] = []
        added = map(TRANSLATION.own_message, question_messages(question, model.model_name, messages))
        asked = [*self.payload(messages), *added]

        async def ask() -> Answer:
            response = await model_request(
                model, asked, model_settings=settings, model_request_parameters=parameters, instrument=False
            )
            return Answer(response.text or "", self.usage(response), response.finish_reason == "length")

        self._session.notes_need_loop = True
        return ask
