"""Decides which results leave the context, and which part of each kind of result."""

import contextlib
import re
import time
from collections.abc import AsyncGenerator, Callable, Generator, Sequence
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any, NamedTuple, TypeVar

from .. import budget
from ..errors import InvalidInput
from ..events import Events
from ..policy import Policy, require_count
from ..storage import Store, encode
from . import blocks, signatures
from .keeper import UNLIMITED, Keeper, byte_size
from .redaction import Redactor
from .sizing import Sizing
from .streams import Stream, require_storable
from .values import NOT_JSON, json_lines, weighs_over

T = TypeVar("T")

_OWN_TOOL = re.compile(r"(?:.*[_.:/-])?(?:read_result|search_history)")
_FEW_BLOCKS = 8  # more text blocks than this are stored as one, or their stubs would be as long as they are
_QUICK_WEIGHT = 10_000  # as much of a structure as is measured on the event loop
_BYTES_BETWEEN_PAUSES = 50_000  # under a millisecond of encoding
_MOST_BYTES_A_CHARACTER = 4  # in UTF-8
_MOST_JSON_BYTES_A_CHARACTER = 6  # as in \u0000


class _Candidate(NamedTuple):
    tool: str
    text: str
    size: int
    limit: int


def is_own_tool(name: str) -> bool:
    """Is this read_result or search_history, perhaps under an MCP server's prefix?"""
    return bool(_OWN_TOOL.fullmatch(name))


class Offloader:
    def __init__(
        self, store: Store, policy: Policy, events: Events, sizing: Sizing, redact: Callable[[str], str] | None = None
    ) -> None:
        self._policy = policy
        self._sizing = sizing
        self._keeper = Keeper(store, policy, events, Redactor(redact) if redact else None)

    def offload(self, result: T, tool: str = "", max_bytes: int | None = None) -> T | str | list[Any]:
        """The same object if it is within its limit, else its stub. A generator is run to its end."""
        require_count("max_bytes", max_bytes, optional=True)
        outcome = self._offload(result, tool, self._limit(tool, max_bytes))
        if max_bytes and self._needs_grant(outcome, tool, max_bytes):
            self._sizing.grant(tool, max_bytes)
        return outcome  # type: ignore[no-any-return]

    async def aoffload(self, result: T, tool: str = "", max_bytes: int | None = None) -> T | str | list[Any]:
        """`offload` for async callers and async generators. A small result does not leave the event loop."""
        import asyncio

        require_count("max_bytes", max_bytes, optional=True)
        if isinstance(result, CoroutineType):
            result = await result
        if not self._sizing.is_at_hand():
            await asyncio.to_thread(self._sizing.window)
        outcome = await self._aoffload(result, tool, self._limit(tool, max_bytes))
        if max_bytes and self._needs_grant(outcome, tool, max_bytes):
            await asyncio.to_thread(self._sizing.grant, tool, max_bytes)
        return outcome  # type: ignore[no-any-return]

    def wrap(self, function: Callable[..., Any], max_bytes: int | None = None, name: str | None = None) -> Any:
        """A function with the same parameters whose results are offloaded."""
        if isinstance(function, staticmethod | classmethod):
            return type(function)(self.wrap(function.__func__, max_bytes, name))
        if not callable(function):
            raise InvalidInput(f"wrap_tool takes a function, not a {type(function).__name__}")
        require_count("max_bytes", max_bytes, optional=True)
        tool = name or signatures.tool_name(function)

        def run(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            if type(result) in (CoroutineType, AsyncGeneratorType):  # async, under a plain decorator
                return self.aoffload(result, tool, max_bytes)
            return self.offload(result, tool, max_bytes)

        async def arun(*args: Any, **kwargs: Any) -> Any:
            return await self.aoffload(function(*args, **kwargs), tool, max_bytes)

        wrapper = arun if signatures.is_async(function) else run
        signatures.imitate(wrapper, function, tool)
        return wrapper

    def fit_batch(self, results: Sequence[tuple[str, str]], window: int) -> dict[int, str]:
        """Replacements, by index, that bring the (tool, text) results of one turn within their limits and the turn's.

        Exempt tools stand outside both.
        """
        candidates = {}
        own_bytes = 0
        for index, (tool, text) in enumerate(results):
            limit = budget.result_bytes(self._policy, tool, window)
            if limit is None:
                continue
            size = byte_size(text)
            if size <= budget.OWN_ANSWER_BYTES and is_own_tool(tool):
                own_bytes += size
            else:
                limit = max(limit, self._sizing.granted(tool))
                candidates[index] = _Candidate(tool, text, size, limit)
        largest_limit = max((candidate.limit for candidate in candidates.values()), default=0)
        shared = budget.turn_bytes(self._policy, window, largest_limit)
        return self._fit(candidates, budget.turn_bytes_beside_answers(shared, own_bytes))

    def stub(self, text: str, tool: str, room: int | None = None) -> str | None:
        """Stores the text now. None if it cannot be shortened or stored."""
        return self._keeper.keep_text(text, tool, UNLIMITED if room is None else room)

    # Limits

    def _limit(self, tool: str, max_bytes: int | None) -> int:
        if max_bytes is not None and tool not in self._policy.pinned_tools:
            return max_bytes
        limit = budget.result_bytes(self._policy, tool, self._sizing.window())
        return UNLIMITED if limit is None else limit

    def _needs_grant(self, outcome: object, tool: str, max_bytes: int) -> bool:
        """Whether `prepare`, perhaps on another worker, might offload what `max_bytes` has just let through."""
        window = self._sizing.window()
        least_room = budget.window_for_results(window, fixed=window)  # as if instructions and tools filled it
        lowest = budget.result_bytes(self._policy, tool, least_room)
        if lowest is None or max_bytes <= max(lowest, self._sizing.granted(tool)):
            return False
        return not _surely_fits(outcome, lowest)

    def _fit(self, candidates: dict[int, _Candidate], shared: int) -> dict[int, str]:
        """Replaces those over their own limit, then the largest, until all are within the shared limit."""
        sizes = [candidate.size for candidate in candidates.values()]
        total = sum(sizes)
        if total <= shared and all(candidate.size <= candidate.limit for candidate in candidates.values()):
            return {}
        share = _fair_share(sizes, shared)

        def urgency(index: int) -> tuple[bool, int]:
            candidate = candidates[index]
            return candidate.size > candidate.limit, candidate.size

        replacements = {}
        for index in sorted(candidates, key=urgency, reverse=True):
            tool, text, size, limit = candidates[index]
            if total > shared and size > share:
                replacement = self.stub(text, tool, min(share, limit))
            elif size > limit and not self._keeper.original(text):
                replacement = self.stub(text, tool, limit)
            else:
                continue
            if replacement:
                replacements[index] = replacement
                total -= size - byte_size(replacement)
        return dict(sorted(replacements.items()))

    # Kinds of result

    def _offload(self, result: Any, tool: str, limit: int) -> Any:
        if type(result) is GeneratorType:
            return self._drain(result, tool, limit)
        if _surely_fits(result, limit):
            return result
        if is_own_tool(tool) and limit < budget.OWN_ANSWER_BYTES:
            return self._offload(result, tool, budget.OWN_ANSWER_BYTES)
        if blocks.are_blocks(result):
            return self._offload_blocks(result, tool, limit)
        if blocks.are_blocks([result]):  # one block by itself
            return self._offload_blocks([result], tool, limit)[0]
        if blocks.is_envelope(result):
            content = self._offload_blocks(result["content"], tool, limit)
            return result if content is result["content"] else {**result, "content": content}
        return self._stub_of_value(result, tool, limit) or result

    def _stub_of_value(self, value: object, tool: str, limit: int) -> str | None:
        if isinstance(value, str):
            return None if self._keeper.original(value) else self.stub(value, tool, limit)
        if isinstance(value, bytes | bytearray):
            return self._keeper.keep(value, "bytes", tool, limit)
        if isinstance(value, tuple) and len(value) == 2:  # it may be LangChain's (content, artifact)
            return None
        data = self._as_json(value, limit)
        return self._keeper.keep(data, "json", tool, limit) if _json_passes(data, limit) else None

    async def _aoffload(self, result: Any, tool: str, limit: int) -> Any:
        import asyncio

        if type(result) is AsyncGeneratorType:
            return await self._adrain(result, tool, limit)
        if type(result) is not GeneratorType and _surely_fits(result, limit):
            return result
        return await asyncio.to_thread(self._offload, result, tool, limit)

    def _offload_blocks(self, original: list[Any], tool: str, limit: int) -> list[Any]:
        text_blocks = sum(blocks.text_of(block) is not None for block in original)
        items = blocks.join_texts(original) if text_blocks > _FEW_BLOCKS else list(original)
        candidates = {}
        for index, block in enumerate(items):
            text = blocks.text_of(block)
            if text is not None:
                candidates[index] = _Candidate(tool, text, byte_size(text), limit)
        replacements = self._fit(candidates, limit)
        for index, replacement in replacements.items():
            items[index] = blocks.with_text(items[index], replacement)
        return items if replacements else original

    def _as_json(self, value: object, limit: int) -> bytes:
        """Empty if JSON cannot hold the value."""
        most = max(limit, self._policy.max_stored_bytes)
        pieces = []
        size = paused_at = 0
        try:
            for piece in map(encode, json_lines(value)):
                pieces.append(piece)
                size += len(piece)
                require_storable(size, most)
                if size - paused_at > _BYTES_BETWEEN_PAUSES:
                    time.sleep(0)  # else an event loop would wait 5 ms each time it needs the interpreter
                    paused_at = size
        except NOT_JSON:
            return b""
        return b"".join(pieces)

    # Generators

    def _drain(self, chunks: Generator[object, None, object], tool: str, limit: int) -> Any:
        with contextlib.closing(self._keeper.open_stream(limit)) as stream, contextlib.closing(chunks):
            try:
                stream.drain(chunks)
            except Exception as error:
                self._keeper.salvage(stream, tool, error)
                raise
            return self._finish(stream, tool, limit)

    async def _adrain(self, chunks: AsyncGenerator[object, None], tool: str, limit: int) -> Any:
        import asyncio

        stream = self._keeper.open_stream(limit)
        async with contextlib.aclosing(chunks), stream:
            try:
                await stream.adrain(chunks)
            except Exception as error:
                await asyncio.to_thread(self._keeper.salvage, stream, tool, error)
                raise
            if stream.size <= limit:
                return stream.whole()
            return await asyncio.to_thread(self._finish, stream, tool, limit)

    def _finish(self, stream: Stream, tool: str, limit: int) -> Any:
        if not stream.spilled:
            return self._offload(stream.whole(), tool, limit)
        return self._keeper.keep_stream(stream, tool, limit)


def _surely_fits(result: object, limit: int) -> bool:
    """Quick whatever the size. A structure that is anywhere near its limit gets a no."""
    if isinstance(result, str):
        if len(result) > limit:
            return False
        return _MOST_BYTES_A_CHARACTER * len(result) <= limit or byte_size(result) <= limit
    if isinstance(result, bytes | bytearray):
        return len(result) <= limit
    if limit == UNLIMITED:
        return True
    safe_weight = min(limit // _MOST_JSON_BYTES_A_CHARACTER, _QUICK_WEIGHT)
    return not weighs_over(result, safe_weight)


def _json_passes(data: bytes, limit: int) -> bool:
    """Its line breaks are ours, and do not count. They are at most half of the bytes, so the start tells."""
    start = data[: 2 * limit + 2]
    return len(start) - start.count(b"\n") > limit


def _fair_share(sizes: list[int], shared: int) -> int:
    """The largest size that all may keep, if they are to fit together."""
    for done, size in enumerate(sorted(sizes)):
        left = len(sizes) - done
        if size * left > shared:
            return shared // left
        shared -= size
    return UNLIMITED
