"""LangChain, LangGraph and deepagents: `create_agent(model, tools, middleware=[ResultStoreMiddleware()])`."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, NotRequired, Unpack

from ..calling import AsyncDriver, Driver, in_thread
from ..calling.exchange import Flow
from ..history import Wire
from .conversations import Conversation, Conversations, Options, missing_extra

try:
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, ToolCallRequest
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import convert_to_messages
    from langchain_core.runnables import Runnable, RunnableLambda, ensure_config
    from langchain_core.tools import BaseTool, StructuredTool

    from ..formats.langchain import ToolSchemas
    from .langchain_calls import ModelCall
    from .langchain_later import Handler, leads_to_middleware
    from .langchain_results import is_deep_agent, run_id, with_stub
except ImportError as error:
    raise missing_extra("langchain") from error


class _State(AgentState[Any]):
    resultstore_run: NotRequired[Annotated[str, PrivateStateAttr]]
    """The session of a run that has no thread id."""


class ResultStoreMiddleware(Conversations, AgentMiddleware[_State, Any, Any]):
    """Gives each thread a session, whose id is the thread's. List it last, so that it sees what is really sent."""

    state_schema = _State

    def __init__(
        self, *, stubs_in_state: bool = False, replace_summarization: bool = True, **options: Unpack[Options]
    ) -> None:
        """
        Args:
            stubs_in_state: Keep large results out of a thread's checkpoints too. The store then holds the only copy.
            replace_summarization: Take the place of deepagents' summariser, in its general-purpose sub-agent too.
            options: The keywords of `Session`.
        """
        super().__init__(**options)
        self.tools = [self._tool(spec) for spec in self._specs]
        self._stubs_in_state = stubs_in_state
        self._replace_summarization = replace_summarization
        self._schema = ToolSchemas()

    @property
    def name(self) -> str:
        """deepagents puts a middleware in the place of its own of the same name, and offers no other way.

        Only the code that does so is given that name. A profile that excludes the summariser would otherwise drop us
        without a word, and LangChain would take its own summariser for a duplicate.
        """
        is_being_placed = sys._getframe(1).f_globals.get("__name__") == "deepagents.graph"
        return "SummarizationMiddleware" if self._replace_summarization and is_being_placed else super().name

    def session(self, id: object = None) -> Conversation:
        """The session of the thread with this id. Inside a node or a tool, by default that of the running one."""
        if id is None:
            thread = ensure_config()["configurable"].get("thread_id")
            id = None if thread == "" else thread
        return super().session(id)

    def bind(self, model: Any, tools: Sequence[Any] = (), **settings: Any) -> Runnable[Any, Any]:
        """For a node that calls a model itself: `model.bind_tools`, with our tools too and each request prepared."""
        tools = [*tools, *(tool for tool in self.tools if tool not in tools)]
        bound = _BoundModel(self, model, tools, settings)
        return RunnableLambda(bound.invoke, bound.ainvoke, name="resultstore")

    def before_agent(self, state: _State, runtime: Any) -> dict[str, Any] | None:
        return {"resultstore_run": run_id(state["messages"])} if _thread(runtime) is None else None

    async def abefore_agent(self, state: _State, runtime: Any) -> dict[str, Any] | None:
        return self.before_agent(state, runtime)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], ModelResponse[Any]]) -> Any:
        return Driver(handler).run(self._reply(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await AsyncDriver(handler).run(self._reply(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        session = self._session_of(request)
        with session.running():
            result = handler(request)
        return with_stub(result, request.tool_call, session) if self._keeps_stub(request) else result

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        session = self._session_of(request)
        with session.running():
            result = await handler(request)
        return await in_thread(with_stub, result, request.tool_call, session) if self._keeps_stub(request) else result

    def _tool(self, spec: Wire) -> BaseTool:
        name = spec["name"]

        def call(**arguments: Any) -> str:
            return self.session().call_tool(name, arguments)

        return StructuredTool(name=name, description=spec["description"], args_schema=spec["parameters"], func=call)

    def _session_of(self, request: Any) -> Conversation:
        thread = _thread(request.runtime)
        return self.session(request.state["resultstore_run"] if thread is None else thread)

    def _keeps_stub(self, request: ToolCallRequest) -> bool:
        if request.tool is not None and request.tool.return_direct:  # the result is for the caller
            return False
        has_checkpoints = _thread(request.runtime) is not None
        return (self._stubs_in_state and has_checkpoints) or is_deep_agent(request.runtime.tools)

    def _reply(self, request: ModelRequest[Any], handler: Handler) -> Flow[Any]:
        session = self._session_of(request)
        call = ModelCall(request, handler, session, self._schema, has_later_middleware=leads_to_middleware(handler))
        return session.exchange(call).reply()


class _BoundModel:
    """What `bind` makes. It stands in for the agent that would give the middleware a request and a handler."""

    def __init__(self, middleware: ResultStoreMiddleware, model: Any, tools: list[Any], settings: Wire) -> None:
        self._middleware = middleware
        self._model = model
        self._tools = tools
        self._tool_choice = settings.pop("tool_choice", None)
        self._settings = settings
        self._with_tools = self._bind(model, settings)

    def invoke(self, messages: Any) -> Any:
        response = Driver(self._send).run(self._reply(messages, self._send))
        return response.result[0]

    async def ainvoke(self, messages: Any) -> Any:
        response = await AsyncDriver(self._send_async).run(self._reply(messages, self._send_async))
        return response.result[0]

    def _reply(self, messages: Any, send: Handler) -> Flow[Any]:
        listed: Any = convert_to_messages([messages] if isinstance(messages, str) else messages)
        request: ModelRequest[Any] = ModelRequest(
            model=self._model,
            messages=listed,
            tools=list(self._tools),
            tool_choice=self._tool_choice,
            model_settings=self._settings,
        )
        session = self._middleware.session()
        call = ModelCall(request, send, session, self._middleware._schema, has_later_middleware=False)
        return session.exchange(call).reply()

    def _send(self, request: ModelRequest[Any]) -> ModelResponse[Any]:
        reply = self._model_for(request).invoke(request.messages)
        return ModelResponse([reply])

    async def _send_async(self, request: ModelRequest[Any]) -> ModelResponse[Any]:
        reply = await self._model_for(request).ainvoke(request.messages)
        return ModelResponse([reply])

    def _model_for(self, request: ModelRequest[Any]) -> Any:
        if request.model is self._model:
            return self._with_tools
        return self._bind(request.model, request.model_settings)  # for notes

    def _bind(self, model: Any, settings: Wire) -> Any:
        return model.bind_tools(self._tools, tool_choice=self._tool_choice, **settings)


def _thread(runtime: Any) -> object:
    thread = runtime.execution_info and runtime.execution_info.thread_id
    return None if thread == "" else thread
