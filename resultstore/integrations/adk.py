"""Google's Agent Development Kit: `App(name=..., root_agent=agent, plugins=[ResultStorePlugin()])`."""

import copy
import inspect
import traceback
from contextlib import aclosing
from typing import Any, Unpack
from urllib.parse import quote

from ..calling import Adapter, Answer, AsyncDriver, Call, CannotAsk, Question
from ..engine import Model, Request
from ..formats import dialect_named
from ..formats.asking import changed, text_in, without_thinking
from ..formats.wire import plain
from ..history import Wire
from .apart import call_in_sync_run
from .asking import OUTRANKED, WRAPPED, changes_for
from .conversations import Conversation, Conversations, Options, missing_extra, usage_of

try:
    from google.adk.agents.context import Context
    from google.adk.agents.readonly_context import ReadonlyContext
    from google.adk.models import BaseLlm, FallbackModel
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.adk.sessions import Session
    from google.adk.tools.base_tool import BaseTool
    from google.genai import types

    from .adk_contents import TRANSLATION
except ImportError as error:
    raise missing_extra("adk") from error

_GEMINI = dialect_named("gemini")


class ResultStorePlugin(Conversations, BasePlugin):
    """Gives each of ADK's sessions one of ours, whose id is "app/user/session". List it last among the plugins."""

    def __init__(self, **options: Unpack[Options]) -> None:
        Conversations.__init__(self, **options)
        BasePlugin.__init__(self, "resultstore")
        self._tools: list[BaseTool] = [_OwnTool(spec, self) for spec in self._specs]
        self._calls: dict[tuple[str, str, str | None], _ModelCall] = {}
        """By invocation, agent and branch, the call that is under way. ADK sends it, between our callbacks."""

    def session(self, id: object = None) -> Conversation:
        """`id` may be ADK's session, or the context that a tool or a callback is given."""
        if isinstance(id, ReadonlyContext):
            id = id.session
        if isinstance(id, Session):  # its own id is unique only for one user of one app
            id = "/".join(quote(name, safe="") for name in (id.app_name, id.user_id, id.id))
        return super().session(id)

    async def before_model_callback(self, *, callback_context: Context, llm_request: LlmRequest) -> None:
        if callback_context.get_invocation_context().live_request_queue:  # a live model holds its own history
            return
        can_read_back = _GEMINI.takes_tools({"model": llm_request.model, "config": llm_request.config})
        if can_read_back:
            llm_request.append_tools(self._tools)
        call = _ModelCall(llm_request, callback_context, self, can_read_back)
        self._calls[_key(callback_context)] = call
        llm_request.contents = await AsyncDriver().run(call.exchange.prepare())

    async def after_model_callback(self, *, callback_context: Context, llm_response: LlmResponse) -> None:
        call = self._calls.get(_key(callback_context))
        if call is None:
            return
        call.has_output = True
        if llm_response.partial:
            return
        if llm_response.usage_metadata:  # nothing more is to come, and a cancelled run may never say that it has ended
            del self._calls[_key(callback_context)]
        await AsyncDriver().run(call.exchange.observe(llm_response, is_last=True))

    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: Exception
    ) -> LlmResponse | None:
        """ADK cannot be told to send again, so the retry is sent from here. It is not streamed."""
        call = self._calls.pop(_key(callback_context), None)
        if not call or call.has_output or not await AsyncDriver().run(call.exchange.should_retry(error)):
            return None
        request = call.again(await AsyncDriver().run(call.exchange.prepare()))
        try:
            response = await _send_again(request, callback_context, _callbacks_after(self, callback_context))
        except Exception as second_error:
            await AsyncDriver().run(call.exchange.should_retry(second_error))
            return None  # ADK raises the first, once the agent's own callbacks have seen it
        self._calls[_key(callback_context)] = call
        return response

    async def after_run_callback(self, *, invocation_context: Any) -> None:
        self._drop_calls(invocation_context)
        if _is_in_sync_run():
            await self.session(invocation_context.session).finish_notes()

    async def on_run_error_callback(self, *, invocation_context: Any, error: Exception) -> None:
        self._drop_calls(invocation_context)

    def _drop_calls(self, invocation_context: Any) -> None:
        for key in list(self._calls):
            if key[0] == invocation_context.invocation_id:
                self._calls.pop(key, None)


def _key(context: Context) -> tuple[str, str, str | None]:
    return context.invocation_id, context.agent_name, context.branch


def _callbacks_after(ours: BasePlugin, context: Context) -> list[Any]:
    """Those that see a request after we do. One may be a guard, which keeps something from the provider."""
    agent = _agent_of(context)
    plugins = context.get_invocation_context().plugin_manager.plugins
    later = plugins[plugins.index(ours) + 1 :]
    active = [each for each in later if type(each).before_model_callback is not BasePlugin.before_model_callback]
    return [*(plugin.before_model_callback for plugin in active), *agent.canonical_before_model_callbacks]


async def _send_again(request: LlmRequest, context: Context, callbacks: list[Any]) -> LlmResponse | None:
    """As ADK would."""
    for callback in callbacks:
        response = callback(callback_context=context, llm_request=request)
        if inspect.isawaitable(response):
            response = await response
        if response:
            return response  # type: ignore[no-any-return]
    return await _send(await _agent_of(context).canonical_model_async(context), request)


def _is_in_sync_run() -> bool:
    """`Runner.run` makes a loop for each run, in this function. ADK has no other sign of it."""
    return any(frame.f_code.co_name == "_asyncio_thread_main" for frame, _ in traceback.walk_stack(None))


def _agent_of(context: Context) -> Any:
    return context.get_invocation_context().agent


async def _send(model: BaseLlm, request: LlmRequest) -> LlmResponse | None:
    async with aclosing(model.generate_content_async(request, stream=False)) as responses:
        return await anext(responses, None)


class _OwnTool(BaseTool):
    def __init__(self, spec: Wire, store: Conversations) -> None:
        super().__init__(name=spec["name"], description=spec["description"])
        self._parameters = spec["parameters"]
        self._store = store

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._parameters
        )

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> str:
        return await self._store.session(tool_context).acall_tool(self.name, args)


class _ModelCall(Adapter):
    def __init__(self, request: LlmRequest, context: Context, plugin: ResultStorePlugin, can_read_back: bool) -> None:
        self._original = _copy(request)
        self._context = context
        self._plugin = plugin
        self._session = plugin.session(context)
        self._can_read_back = can_read_back
        self.exchange = self._session.exchange(self)
        self.has_output = False
        self._is_sync_run = _is_in_sync_run()

    def again(self, contents: list[types.Content]) -> LlmRequest:
        """The request as it came to us, with these contents."""
        request = _copy(self._original)
        request.contents = contents
        return request

    def request(self) -> Request:
        request = self._original
        self._reflection = self._session.mirror.reflect(request.contents, TRANSLATION)
        keywords = {"model": request.model, "config": request.config}
        return Request(
            self._reflection.history(),
            _schemas(request.config),
            _GEMINI.system(keywords),
            model=Model(request.model or ""),
            output_schema=_GEMINI.output_schema(keywords),
            can_read_back=self._can_read_back,
            continues_on_server=bool(request.previous_interaction_id),
            is_mirrored=True,
        )

    def payload(self, messages: list[Any] | None) -> list[types.Content]:
        return self._session.mirror.restore(self._reflection, messages or [], TRANSLATION)

    def usage(self, response: LlmResponse) -> Wire | None:
        usage = response.usage_metadata
        if not usage:
            return None
        return usage_of(usage.prompt_token_count or 0, usage.cached_content_token_count, usage.candidates_token_count)

    def calls(self, response: LlmResponse) -> list[tuple[str, str]]:
        if not response.interaction_id:
            return []
        return [(call.id, call.name) for call in response.get_function_calls() if call.id and call.name]

    def ends_turn(self, response: LlmResponse) -> bool:
        return not response.get_function_calls()

    def notes_call(self, messages: list[Any], question: Question) -> Call:
        self._require_safe(question)
        request = self.again(self.payload(messages))
        asked = _GEMINI.asking({"model": request.model, "contents": messages, "config": request.config}, question)
        request.contents += map(TRANSLATION.own_message, asked["contents"][len(messages) :])
        request.config = types.GenerateContentConfig(**asked["config"])

        async def ask() -> Answer:
            model = await _agent_of(self._context).canonical_model_async(self._context)
            response = await _send(_for_question(model, question), request) or LlmResponse()
            parts = response.content and response.content.parts
            text = text_in(part for part in parts or () if not part.thought)
            return Answer(without_thinking(text), self.usage(response), response.finish_reason == "MAX_TOKENS")

        if self._is_sync_run:
            return call_in_sync_run(ask, _agent_of(self._context).canonical_model, self._session)
        return ask

    def _require_safe(self, question: Question) -> None:
        if _callbacks_after(self._plugin, self._context):
            raise CannotAsk(OUTRANKED)
        if self._original.cache_config:
            raise CannotAsk("ADK would replace its explicit context cache")
        _for_question(_agent_of(self._context).canonical_model, question)


def _for_question(model: BaseLlm, question: Question) -> BaseLlm:
    """A model has settings of its own, beside those of the request. Raises `CannotAsk`."""
    if isinstance(model, FallbackModel):
        raise CannotAsk(WRAPPED)
    twin: Any = model.model_copy(update=changes_for(question, model.model, vars(model)))
    keywords = getattr(model, "_additional_args", None)  # a LiteLlm's
    if keywords:
        twin._additional_args = changed(keywords, changes_for(question, model.model, keywords))
    return twin  # type: ignore[no-any-return]


def _copy(request: LlmRequest) -> LlmRequest:
    """Callbacks and models edit a request in place. Gemini's context cache even takes its tools out."""
    tools: list[Any] = [copy.copy(tool) for tool in request.config.tools or ()]
    for tool in tools:
        if getattr(tool, "function_declarations", None):
            tool.function_declarations = list(tool.function_declarations)
    return request.model_copy(update={"config": request.config.model_copy(update={"tools": tools or None})})


def _schemas(config: types.GenerateContentConfig) -> list[Wire]:
    functions = [each for tool in config.tools or () for each in getattr(tool, "function_declarations", None) or ()]
    return [
        {
            "name": each.name,
            "description": each.description,
            "parameters": each.parameters_json_schema or plain(each.parameters),
        }
        for each in functions
    ]
