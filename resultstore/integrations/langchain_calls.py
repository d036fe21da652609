"""One call of a LangChain model, as an exchange needs it."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langsmith import tracing_context

from ..calling import Adapter, Answer, Call, CannotAsk, Question
from ..engine import Model, Request
from ..formats.asking import require_plain_answer, without_thinking
from ..formats.caching import requested_lifetime
from ..formats.langchain import TRANSLATION
from ..formats.tools import read_tool
from ..history import Wire
from .apart import run_apart
from .asking import OUTRANKED, WRAPPED, changes_for, forces_tool, question_messages
from .conversations import Conversation, usage_of
from .langchain_later import Handler, LaterMiddleware
from .langchain_results import is_deep_agent

_STOP_FIELDS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_CUT_SHORT = ("length", "max_tokens")


class ModelCall(Adapter):
    def __init__(
        self,
        request: ModelRequest[Any],
        handler: Handler,
        session: Conversation,
        schema: Callable[[Any], Wire],
        *,
        has_later_middleware: bool,
    ) -> None:
        self._request = request
        self._handler = handler
        self._has_later_middleware = has_later_middleware
        self._mirror = session.mirror
        self._schema = schema
        self._model = _model(request.model)

    def request(self) -> Request:
        request = self._request
        self._reflection = self._mirror.reflect(request.messages, TRANSLATION)
        tools = list(map(self._schema, request.tools))
        system = request.system_message and request.system_message.text
        lifetime = requested_lifetime(request.model_settings)
        return Request(
            self._reflection.history(),
            tools,
            system,
            model=self._model,
            output_schema=getattr(request.response_format, "schema", None),
            cache_lifetime=lifetime,
            is_mirrored=True,
        )

    def payload(self, messages: list[Any] | None) -> ModelRequest[Any]:
        return self._request.override(messages=self._mirror.restore(self._reflection, messages or [], TRANSLATION))

    def usage(self, response: ModelResponse[Any]) -> Wire | None:
        return _usage(_reply_in(response))

    def ends_turn(self, response: ModelResponse[Any]) -> bool:
        return not _reply_in(response).tool_calls

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        request = self.payload(messages)
        asking = self._asking(request, messages, question)  # in any case, so that most refusals come at once
        if not self._has_later_middleware:
            return partial(_ask, self._handler, asking)
        if not is_deep_agent(request.tools):  # elsewhere the user can list ours last
            raise CannotAsk(OUTRANKED)
        later = LaterMiddleware(self._handler)

        def call() -> Any:
            with tracing_context(enabled=False):
                final = later.final_request(request, question.timeout)
            return _ask(later.call_model, self._asking(final, messages, question))

        return call

    def _asking(self, request: ModelRequest[Any], messages: list[Any], question: Question) -> ModelRequest[Any]:
        """The request with the question added. Raises `CannotAsk`."""
        name = _model(request.model).name
        require_plain_answer(
            forces_tool=forces_tool(request.tool_choice),
            requires_format=request.response_format,
            has_hosted_tool=not all(_is_function(self._schema(tool)) for tool in request.tools),
        )
        if not isinstance(request.model, BaseChatModel):  # a wrapper passes for one, as it forwards attributes
            raise CannotAsk(WRAPPED)
        changes = changes_for(question, name, vars(request.model))
        added = map(TRANSLATION.own_message, question_messages(question, name, messages))
        return request.override(
            model=request.model.model_copy(update={**changes, "callbacks": None, "verbose": False}),
            model_settings=request.model_settings | changes_for(question, name, request.model_settings),
            messages=[*request.messages, *added],
        )


def _ask(call_model: Handler, request: ModelRequest[Any]) -> Any:
    """The answer, or a coroutine for it."""

    async def ask_async() -> Answer:
        with tracing_context(enabled=False):
            return _answer(_reply_in(await call_model(request)))

    if asyncio.iscoroutinefunction(call_model):
        return run_apart(ask_async) if _is_blocking(request.model) else ask_async()
    with tracing_context(enabled=False):
        return _answer(_reply_in(call_model(request)))


def _model(model: object) -> Model:
    fields = vars(model)
    name = fields.get("model_name") or fields.get("model") or fields.get("model_id")
    profile = getattr(model, "profile", None) or {}
    return Model(name if isinstance(name, str) else "", profile.get("max_input_tokens"))


def _is_blocking(model: BaseChatModel) -> bool:
    """Whether it has no async code of its own, as with those on boto3."""
    kind = type(model)
    return kind._agenerate is BaseChatModel._agenerate and kind._astream is BaseChatModel._astream


def _is_function(tool: Wire) -> bool:
    """Gemini's own tools have neither a type nor a name."""
    return bool(tool.get("name") or tool.get("function")) and read_tool(tool) is not None


def _reply_in(response: ModelResponse[Any]) -> AIMessage:
    replies = (message for message in response.result if isinstance(message, AIMessage))
    return next(replies, None) or AIMessage("")


def _usage(reply: AIMessage) -> Wire | None:
    usage = reply.usage_metadata
    if not usage:
        return None
    details: Wire = dict(usage.get("input_token_details", {}))
    counts = usage_of(usage["input_tokens"], details.get("cache_read"), usage["output_tokens"])
    # Only these tell how long the cache lasts, where a later middleware sets the markers.
    written = {name: tokens for name, tokens in details.items() if name.startswith("ephemeral_")}
    return counts | {"cache_creation": written}


def _answer(reply: AIMessage) -> Answer:
    is_cut_short = any(str(reply.response_metadata.get(name)).lower() in _CUT_SHORT for name in _STOP_FIELDS)
    return Answer(without_thinking(str(reply.text)), _usage(reply), is_cut_short)
