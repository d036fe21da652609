"""What a wire format must say about itself. The defaults are what Chat Completions, Responses and Anthropic share."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from ..history import Edits, Location, Message, Wire
from .asking import Question, Said, changed, without_idempotency_key
from .blocks import text_in_place_of
from .caching import requested_lifetime
from .calls import ToolCall
from .extra_body import flattened, nested
from .wire import as_dict, count, field, plain

_REMOVED: Any = object()
_BEFORE_A_QUESTION = "[Pausing to write notes.]"


class _Place(NamedTuple):
    """Where a value stands in a message."""

    holder: Any
    key: str | int

    @classmethod
    def of(cls, wire: Any, location: Location) -> "_Place":
        for step in location[:-1]:
            wire = wire[step]
        return cls(wire, location[-1])


class Dialect(ABC):
    name: ClassVar[str]
    """As users give it in `format=`."""
    history_field: ClassVar[str] = "messages"
    system_field: ClassVar[str] = "system"
    schema_field: ClassVar[str] = "parameters"
    """Where a tool's definition has its JSON Schema."""
    call_kinds: ClassVar[tuple[str, ...]]
    """The types of its tool calls. The first is that of a function's."""
    overflow_wordings: ClassVar[tuple[str, ...]]
    """Patterns, in lower case, for how its servers refuse a request that passes the window."""

    # Reading messages

    @abstractmethod
    def claims(self, wire: Wire) -> bool:
        """Whether it can read this message, given that no dialect before it in `DIALECTS` can."""

    @abstractmethod
    def read(self, wire: Wire) -> Message:
        """Raises TypeError, KeyError or the like for a malformed message.

        Stored records find a message by its parts and edit it by their indexes, so neither may ever change.
        """

    # Writing messages

    def text_message(self, role: str, text: str, cache_marker: Wire | None = None, in_blocks: bool = False) -> Wire:
        """A new message, whose role is "user" or "assistant". `in_blocks` leaves room for a marker."""
        if cache_marker:
            return {"role": role, "content": [{"type": "text", "text": text, "cache_control": cache_marker}]}
        if in_blocks:
            return {"role": role, "content": [{"type": "text", "text": text}]}
        return {"role": role, "content": text}

    def edited(self, message: Message, edits: Edits) -> Wire:
        """A copy of the wire message in which each edited part has its new text, or is gone."""
        wire: Wire = plain(message.wire)
        thinned = []
        for index, text in edits.items():
            # A part may stand in several blocks. Its new text takes the place of the first, and the others go.
            places = [_Place.of(wire, location) for location in message.parts[index].at]
            if text is not None:
                self._put(text, places)
                del places[0]
            for place in places:
                place.holder[place.key] = _REMOVED  # only a mark, so that the locations of other parts still hold
                thinned.append(place.holder)
        for blocks in thinned:
            blocks[:] = [block for block in blocks if block is not _REMOVED]
        return wire

    def _put(self, text: str, places: list[_Place]) -> None:
        old = [place.holder[place.key] for place in places]
        holder, key = places[0]
        holder[key] = self.replacement(old, text, holder) if isinstance(old[0], dict) else text

    def replacement(self, old: list[Wire], text: str, holder: Any) -> Wire:
        """What stands in `holder`, a list of blocks or a dict, for the `old` blocks."""
        return text_in_place_of(old, text)

    # Tools

    @abstractmethod
    def tool_body(self, tool: Wire) -> Wire | None:
        """The dict that holds a function's name, description and schema. None if it is not defined in this format."""

    @abstractmethod
    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        """A function's definition."""

    @abstractmethod
    def read_call(self, wire: Wire) -> ToolCall | None:
        """None unless it is one call in this format."""

    @abstractmethod
    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        """The answer to one call."""

    def tool_names(self, tool: object) -> list[Any]:
        """What an entry of a request's tools declares."""
        wire = as_dict(tool, "A tool")
        return [(self.tool_body(wire) or wire).get("name")]

    # Requests. Each is the keywords of an SDK's method, or the JSON body, and is never changed.

    def model(self, request: Wire) -> object:
        return request.get("model")

    def max_output(self, request: Wire) -> int:
        """The tokens that it asks to have for the reply. 0 if it does not say."""
        return count(request, "max_completion_tokens") or count(request, "max_tokens")

    def history(self, request: Wire) -> Any:
        """The messages. None if it has none."""
        return request.get(self.history_field)

    def with_history(self, request: Wire, view: list[Any]) -> Wire:
        return {**request, self.history_field: view}

    def system(self, request: Wire) -> Any:
        """The instructions that it holds outside its messages."""
        return request.get(self.system_field)

    def tools(self, request: Wire) -> list[Any]:
        return list(request.get("tools") or ())

    @abstractmethod
    def output_schema(self, request: Wire) -> Any:
        """The format that it requires of the answer, as the caller gave it. None for plain text."""

    def takes_tools(self, request: Wire) -> bool:
        """Whether tools of ours can be added, without a refusal and without displacing any."""
        return True

    def with_tools(self, request: Wire, ours: Sequence[Any]) -> Wire:
        """With these tools after its own, but for those that it declares already."""
        return {**request, "tools": self.all_tools(request, ours)}

    def all_tools(self, request: Wire, ours: Sequence[Any]) -> list[Any]:
        theirs = self.tools(request)
        declared = {name for tool in theirs for name in self.tool_names(tool)}
        return theirs + [tool for tool in ours if declared.isdisjoint(self.tool_names(tool))]

    def continues_on_server(self, request: Wire) -> bool:
        """Whether the request holds only what is new."""
        return False

    def asking_for_usage(self, request: Wire) -> Wire | None:
        """A streaming request that also asks for its usage. None if there is no need to change it."""
        return None

    def cache_lifetime(self, request: Wire) -> int | None:
        """The seconds that it asks the cache to last, outside its messages."""
        return requested_lifetime(request)

    # Questions of our own

    def asking(self, request: Wire, question: Question) -> Wire:
        """The request with the question added, so that it is read from the cache and has no other effect.

        Raises `CannotAsk` if there is no such request.
        """
        flat = flattened(request)
        asked = changed(flat, self.changes_for(flat, question))
        if flat.get("extra_headers"):
            asked["extra_headers"] = without_idempotency_key(flat["extra_headers"])

        history = list(self.history(flat))
        if self.needs_reply_before_question(flat):
            history.append(self.text_message("assistant", _BEFORE_A_QUESTION))
        history.append(self.text_message("user", question.text))
        return nested(self.with_history(asked, history), like=request)

    @abstractmethod
    def changes_for(self, request: Wire, question: Question) -> Wire:
        """The settings that a question changes; None takes one out. Raises `CannotAsk`."""

    def needs_reply_before_question(self, request: Wire) -> bool:
        """Whether a user's message may not follow its last one."""
        return False

    # Replies. An event is a whole response, or one piece of a stream.

    def usage(self, event: object, so_far: Wire) -> Wire:
        """The usage of a reply, given what its earlier events reported."""
        reported = plain(field(event, "usage"))
        return reported if isinstance(reported, dict) else so_far

    @abstractmethod
    def input_tokens(self, usage: object) -> int:
        """The size of the request, cached tokens included. 0 unless this format's usage says it."""

    @abstractmethod
    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        """How many of them were read from the cache. None unless this format's usage says it."""

    @abstractmethod
    def said_in(self, event: object) -> Said:
        """Its text, without thinking; whether it calls a tool; and how the reply ends, if it ends here."""

    def error_in(self, event: object) -> Any:
        """A failure that is reported with status 200."""
        return event if field(event, "type") == "error" else field(event, "error")

    def calls_in(self, event: object) -> Iterator[tuple[str, str]]:
        """The id and name of each tool call. Only a format that can keep a conversation on the server needs them."""
        return iter(())

    def is_opening(self, event: object) -> bool:
        """Whether it only announces a response, which can then still overflow."""
        return False

    def is_only_usage(self, event: object) -> bool:
        """Whether it is what `asking_for_usage` adds to a stream."""
        return False
