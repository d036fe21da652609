"""Structured results as JSON."""

import dataclasses
import json
import os
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import msgspec

NOT_JSON = (TypeError, ValueError, RecursionError)

# Their objects are dataclasses and models too, but a framework acts on them: they route, or carry an image.
_FRAMEWORK_MODULES = (
    "agents.tool.",
    "fastmcp.",
    "langchain_core.messages.",
    "langgraph.",
    "mcp.",
    "mcp_types.",
    "pydantic_ai.",
)
_LINE_BYTES = 1000  # a smaller value stays on one line
_MANY = 100  # with more members, each is a record and takes one line, however large
_BATCH_CHARACTERS = 2**16  # encoded in one call, which keeps other threads waiting for under a millisecond
_BREAK = "\0line break\0"  # stands between the records of a batch, for the encoder cannot break lines only there


def json_lines(value: object) -> Iterator[str]:
    """JSON in pieces, laid out with one record to a line. Raises one of NOT_JSON if that would lose something."""
    if not weighs_over(value, _LINE_BYTES) or isinstance(value, str):
        yield to_json(value)
    elif isinstance(value, dict):
        yield from _object_lines(value)
    elif isinstance(value, list | tuple):
        yield from _array_lines(value) if len(value) <= _MANY else _record_lines(value)
    else:
        yield from json_lines(_plain(value))


def _object_lines(members: dict[Any, Any]) -> Iterator[str]:
    separator = "{\n"
    for key, item in members.items():
        label = to_json({key: 0}).removeprefix("{").removesuffix("0}")  # a key need not be a string
        if len(members) > _MANY:
            yield separator + label + to_json(item)
        else:
            yield separator + label
            yield from json_lines(item)
        separator = ",\n"
    yield "\n}"


def _array_lines(items: Sequence[Any]) -> Iterator[str]:
    separator = "[\n"
    for item in items:
        yield separator
        yield from json_lines(item)
        separator = ",\n"
    yield "\n]"


def _record_lines(records: Sequence[Any]) -> Iterator[str]:
    """In batches, since a call of the encoder costs more than a usual record does."""
    separator = "[\n"
    start = 0
    count = 1
    while start < len(records):
        text = _one_to_a_line(records[start : start + count])
        yield separator + text
        separator = ",\n"
        start += count
        would_fill_a_batch = count * _BATCH_CHARACTERS // len(text)
        count = max(min(2 * count, would_fill_a_batch), 1)
    yield "\n]"


def _one_to_a_line(records: Sequence[Any]) -> str:
    spaced: list[Any] = [_BREAK] * (2 * len(records) - 1)
    spaced[::2] = records
    text = to_json(spaced)[1:-1]
    written_break = to_json(_BREAK)
    if text.count(written_break) >= len(records):  # a record holds that very text
        return ",\n".join(map(to_json, records))
    return text.replace(f",{written_break},", ",\n")


def is_json(data: bytes) -> bool:
    try:
        msgspec.json.decode(data, type=msgspec.Raw)
    except NOT_JSON:
        return False
    return True


def weighs_over(value: object, most: int) -> bool:
    """A rough test of size, whose cost is bounded by `most` whatever the value's size."""
    pending = [value]
    while pending and most >= 0:
        item = pending.pop()
        if isinstance(item, str | bytes | bytearray):
            most -= len(item)
        elif isinstance(item, int | float) or item is None:
            most -= 2
        else:
            children = _children(item)
            most -= 2 * len(children)
            if most >= 0:
                pending += (*children, *children.values()) if isinstance(children, dict) else children
    return most < 0


def _children(value: Any) -> Collection[Any]:
    if isinstance(value, dict | list | tuple | set | frozenset):
        return value
    if hasattr(type(value), "model_dump") and hasattr(value, "__pydantic_extra__"):
        return {**vars(value), **(value.__pydantic_extra__ or {})}
    try:
        return [_plain(value)]
    except NOT_JSON:
        return ()


def _plain(value: Any) -> object:
    """One step from an object towards JSON."""
    kind = type(value)
    if any(f"{base.__module__}.".startswith(_FRAMEWORK_MODULES) for base in kind.__mro__):
        raise TypeError(f"a {kind.__name__} is meant for its framework")
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError("bytes are not JSON")
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return msgspec.to_builtins(value, order="deterministic")  # dates, enums, UUIDs, decimals, sets, attrs


# Not msgspec's encoder, which refuses lone surrogates and writes NaN as null.
to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode
