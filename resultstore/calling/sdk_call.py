"""The keyword arguments of an SDK's method, and its replies, as an exchange needs them."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..engine import Addition, Model, Refusals, Request
from ..formats import Dialect
from ..formats.asking import Call, Question, Reply
from ..formats.caching import SHORTEST_LIFETIME
from ..formats.extra_body import flattened, nested
from ..history import Wire
from .cache_control import CacheControl
from .exchange import Adapter

_TAKES_NO_TOOLS = re.compile(
    r"does(?: not|n.t) support tool"  # Ollama, Bedrock
    r"|no endpoints found that support tool use"  # OpenRouter
    r"|tool choice requires --enable-auto-tool-choice"  # vLLM
    r"|function calling is not enabled",  # Gemini's API, for Gemma
    re.IGNORECASE,
)


class SdkCall(Adapter):
    def __init__(
        self,
        arguments: Wire,
        dialect: Dialect,
        own_tools: list[Wire],
        streams: bool,
        *,
        call_with: Callable[[Wire], Call] | None = None,
        cache_control: CacheControl | None = None,
        refusals: Refusals | None = None,
    ) -> None:
        """`call_with` makes the call that sends a request of our own through the user's method.

        `refusals` lets later calls leave out what the server refuses in this one.
        """
        self._given = arguments
        self._dialect = dialect
        self._own_tools = own_tools
        self._call_with = call_with
        self._refusals = refusals
        self._taken_back: set[Addition] = set()
        """In this call. Its retries must end, whatever becomes of the store."""
        self.calls_users_function = call_with is not None
        self.streams = streams

        theirs = _rereadable(flattened(arguments), dialect)
        with_usage = dialect.asking_for_usage(theirs) if streams else None
        self._hides_usage = with_usage is not None
        self._theirs = with_usage or theirs
        self._model = dialect.model(theirs)
        self._cache_control = cache_control if cache_control and cache_control.is_wanted(theirs) else None
        self._marks_top = False
        """Settled for each attempt, so that its request for notes is marked alike."""
        self._start_attempt(with_own_tools=False)

    def request(self) -> Request | None:
        self._start_attempt(with_own_tools=self._may_add_tools())
        dialect, arguments = self._dialect, self._arguments
        history = dialect.history(arguments)
        if history is None:  # a stored prompt needs no input; else the SDK will say what is missing
            return None
        self._marks_top = self._may_mark_top()
        model = None
        if isinstance(self._model, str):
            model = Model(self._model, max_output=dialect.max_output(arguments))
        return Request(
            history,
            [_countable(tool) for tool in dialect.tools(arguments)],
            dialect.system(arguments),
            model=model,
            output_schema=dialect.output_schema(arguments),
            can_read_back=self._can_read_back,
            continues_on_server=dialect.continues_on_server(arguments),
            cache_lifetime=SHORTEST_LIFETIME if self._cache_control else dialect.cache_lifetime(arguments),
        )

    def _may_add_tools(self) -> bool:
        if not self._dialect.takes_tools(self._theirs):
            return False
        return self._declares_tools() or not self._is_refused("tools")

    def _may_mark_top(self) -> bool:
        if not (self._cache_control and self._cache_control.may_mark_top):
            return False
        return not self._is_refused("top_marker")

    def _declares_tools(self) -> bool:
        return bool(self._dialect.tools(self._theirs))

    def _is_refused(self, addition: Addition) -> bool:
        if addition in self._taken_back:
            return True
        return self._refusals is not None and self._refusals.has(str(self._model), addition)

    def _start_attempt(self, *, with_own_tools: bool) -> None:
        self._usage: Wire = {}
        self._reply = Reply(self._dialect)
        self._can_read_back = with_own_tools
        self._arguments = self._theirs
        if self._can_read_back:
            self._arguments = self._dialect.with_tools(self._theirs, self._own_tools)

    def payload(self, messages: list[Any] | None) -> Wire:
        payload = self._arguments
        if messages is not None:
            payload = self._dialect.with_history(payload, messages)
        if messages is not None and self._cache_control:
            payload = self._cache_control.added(payload, at_top=self._marks_top)
        return nested(payload, like=self._given)

    def refused_addition(self, error: object) -> Addition | None:
        # A gateway to Bedrock, or a function with fixed keywords, refuses a marker at the top. Blocks take one.
        if self._cache_control and self._marks_top and "cache_control" in str(error):
            return "top_marker"
        # A program that declares no tools may well use a model that takes none.
        are_all_ours = self._can_read_back and self._own_tools and not self._declares_tools()
        if are_all_ours and _TAKES_NO_TOOLS.search(str(error)):
            return "tools"
        return None

    def take_back(self, addition: Addition) -> None:
        self._taken_back.add(addition)
        if self._refusals:
            self._refusals.add(str(self._model), addition)

    def forgo_cache(self) -> bool:
        was_ours = self._cache_control is not None
        self._cache_control = None
        return was_ours

    def notes_call(self, messages: list[Any], question: Question) -> Call | None:
        if self._call_with is None:
            return None
        return self._call_with(self._dialect.asking(self.payload(messages), question))

    def ends_turn(self, event: Any) -> bool | None:
        self._reply.add(event)
        return self._reply.ends_turn

    def usage(self, event: Any) -> Wire | None:
        self._usage = self._dialect.usage(event, self._usage)
        return self._usage

    def error(self, event: Any) -> object:
        return self._dialect.error_in(event)

    def calls(self, event: Any) -> Iterable[tuple[str, str]]:
        return self._dialect.calls_in(event)

    def is_opening(self, event: Any) -> bool:
        return self._dialect.is_opening(event)

    def is_hidden(self, event: Any) -> bool:
        return self._hides_usage and self._dialect.is_only_usage(event)


def _rereadable(arguments: Wire, dialect: Dialect) -> Wire:
    """With lists for iterators, since a retry reads them again, and with dicts for Anthropic's tools."""
    arguments = {name: list(value) if isinstance(value, Iterator) else value for name, value in arguments.items()}
    if dialect.name == "anthropic" and arguments.get("tools"):
        arguments["tools"] = [_definition(tool) for tool in arguments["tools"]]
    return arguments


def _definition(tool: Any) -> Any:
    """Anthropic's SDK takes any object with `to_dict` as a tool, such as what `@beta_tool` makes."""
    return tool.to_dict() if hasattr(tool, "to_dict") else tool


def _countable(tool: Any) -> Any:
    """google-genai also takes functions and MCP sessions as tools, and writes their schemas itself."""
    if isinstance(tool, Mapping) or hasattr(tool, "model_dump"):
        return tool
    if not callable(tool):
        return {"name": type(tool).__name__}
    name = getattr(tool, "__name__", "")
    return {"name": name, "description": inspect.getdoc(tool), "parameters": str(inspect.signature(tool))}
