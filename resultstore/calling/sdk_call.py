"""The keyword arguments of an SDK's method, and its replies, as an exchange needs them."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from ..engine import Model, Request
from ..formats import Dialect
from ..formats.asking import Call, Question, Reply
from ..formats.caching import SHORTEST_LIFETIME
from ..history import Wire
from .cache_control import CacheControl
from .exchange import Adapter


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
    ) -> None:
        """`call_with` makes the call that sends a request of our own through the user's method."""
        # A retry reads them again.
        arguments = {name: list(value) if isinstance(value, Iterator) else value for name, value in arguments.items()}
        if dialect.name == "anthropic" and arguments.get("tools"):
            arguments["tools"] = [_definition(tool) for tool in arguments["tools"]]
        with_usage = dialect.asking_for_usage(arguments) if streams else None
        self._hides_usage = with_usage is not None
        self._can_read_back = dialect.takes_tools(arguments)
        self._arguments = with_usage or arguments
        if self._can_read_back:
            self._arguments = dialect.with_tools(self._arguments, own_tools)
        self._dialect = dialect
        self._usage: Wire = {}
        self._reply = Reply(dialect)
        self._call_with = call_with
        self._cache_control = cache_control if cache_control and cache_control.is_wanted(arguments) else None
        self._marked_top = False
        self.calls_users_function = call_with is not None
        self.streams = streams

    def request(self) -> Request | None:
        self._usage = {}
        self._reply = Reply(self._dialect)
        dialect, arguments = self._dialect, self._arguments
        history = dialect.history(arguments)
        if history is None:  # a stored prompt needs no input; else the SDK will say what is missing
            return None
        model = dialect.model(arguments)
        return Request(
            history,
            [_countable(tool) for tool in dialect.tools(arguments)],
            dialect.system(arguments),
            model=Model(model, max_output=dialect.max_output(arguments)) if isinstance(model, str) else None,
            can_read_back=self._can_read_back,
            continues_on_server=dialect.continues_on_server(arguments),
            cache_lifetime=SHORTEST_LIFETIME if self._cache_control else dialect.cache_lifetime(arguments),
        )

    def payload(self, messages: list[Any] | None) -> Wire:
        if messages is None:
            return self._arguments
        payload = self._dialect.with_history(self._arguments, messages)
        if self._cache_control is None:
            return payload
        self._marked_top = not self._cache_control.marks_blocks
        return self._cache_control.added(payload)

    def takes_back(self, error: object) -> bool:
        """A gateway to Bedrock, or a function with fixed keywords, refuses a marker at the top. Blocks take one."""
        if not (self._cache_control and self._marked_top and "cache_control" in str(error)):
            return False
        self._cache_control.marks_blocks = True
        return True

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
