"""Answers the model's calls. Each way of reading is imported on first use."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..errors import InvalidInput, LimitExceeded, ResultStoreError, UnknownHandle
from ..storage import Store
from ..tables import as_text
from .pages import body_room, fit, read_page
from .tools import READ, SEARCH, parse_arguments, parse_count, parse_handle, parse_lines, parse_text

if TYPE_CHECKING:
    from .search import Searcher

MAX_ARGUMENT_CHARS = 2000  # the footer repeats it, and must leave room for a page
MAX_CONTEXT_LINES = 100  # on each side of one match, that fills a page
MAX_ERROR_BYTES = 3000  # room for the columns of a wide table


class Reader:
    """Reads and searches one store. Every answer is valid UTF-8 of at most `answer_bytes`. Thread-safe."""

    def __init__(self, store: Store, answer_bytes: int) -> None:
        self.answer_bytes = answer_bytes
        self._store = store

    @cached_property
    def _searcher(self) -> "Searcher":
        from .search import Searcher

        return Searcher(self._store)

    def call(self, name: str, arguments: Mapping[str, Any] | str | None) -> str:
        """Answer a tool call. What goes wrong is told to the model, not raised."""
        try:
            if name.endswith(READ):
                return self.read(**parse_arguments(READ, arguments))
            if name.endswith(SEARCH):
                return self.search(**parse_arguments(SEARCH, arguments))
            problem = f"The tools are {READ} and {SEARCH}."
        except UnknownHandle:
            problem = f"Nothing is stored under that handle. Check its spelling, or find it with {SEARCH}."
        except ResultStoreError as error:
            problem = str(error)
        return fit(f"Error: {problem}".encode(errors="replace"), min(self.answer_bytes, MAX_ERROR_BYTES)).decode()

    def read(
        self,
        handle: str,
        *,
        lines: str | int | list[int] | None = None,
        offset: int | str | None = None,
        pattern: str | None = None,
        context: int | str | None = None,
        json: str | None = None,
        sql: str | None = None,
    ) -> str:
        """One page. `lines` also narrows a pattern's search, and `offset` continues any of the others."""
        if sql and (json or pattern or lines):
            raise InvalidInput("Give sql without lines, pattern or json.")
        if json and (pattern or lines):
            raise InvalidInput("Give json without lines or pattern.")
        ways = {"sql": sql, "json": json, "pattern": pattern}
        way = next((name for name, value in ways.items() if value), "pattern")
        expression, room = self._expression(way, ways[way] or "")
        start = parse_count("offset", offset)
        blob = as_text(self._store.open(parse_handle(handle)))
        if sql:
            from .sqlquery import read_sql

            return read_sql(blob, expression, start, room)
        if json:
            from .jsonquery import read_json

            return read_json(blob, expression, start, room)
        if start > blob.size:
            raise InvalidInput(f"The result has only {blob.size} bytes.")
        end, last, span = blob.size, None, None
        if lines:
            first, last = parse_lines(lines, blob.lines)
            span = f"{first}-{last}"
            start = max(start, blob.line_offset(first))
            end = blob.line_offset(last + 1)
            if start >= end and end < blob.size:
                raise InvalidInput(f"That offset is past line {last}. Give either lines or offset.")
        if pattern:
            from .matches import read_matches

            around = min(parse_count("context", context), MAX_CONTEXT_LINES)
            return read_matches(blob, expression, around, start, end, span, room)
        return read_page(blob, start, end, last, room)

    def search(self, query: str, offset: int | str | None = None) -> str:
        """Ranked passages from everything stored, after the first `offset` of them."""
        text, _ = self._expression("query", query)
        if not text.strip():
            raise InvalidInput("The query is empty. Give keywords or an identifier.")
        return self._searcher.search(text.strip(), parse_count("offset", offset), self.answer_bytes)

    def forget(self) -> None:
        """Drops the search index, and with it all stored text that is in memory."""
        vars(self).pop("_searcher", None)

    def _expression(self, name: str, value: object) -> tuple[str, int]:
        """An argument that the footer repeats, and the room that this leaves for the body."""
        text = parse_text(name, value)
        if len(text) > MAX_ARGUMENT_CHARS:
            raise LimitExceeded(f"{name} is longer than {MAX_ARGUMENT_CHARS} characters.")
        return text, body_room(self.answer_bytes, text)
