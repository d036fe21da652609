"""JSON as lines of records, in which every value keeps its key and its parents' keys."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

LONGEST_RECORD = 240
"""Characters on one line. Quoting one value costs its whole line, so a longer record takes several."""

_LONGEST_VALUE = 140  # a longer string is text in its own right, and gets lines of its own
_DEEPEST = 40  # far below Python's recursion limit


class Number(str):
    """A JSON number as it was spelled: 1.10 stays 1.10."""


_DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number)


class Parsed(NamedTuple):
    value: Any
    end: int


def parse_at(text: str, start: int) -> Parsed | None:
    """The JSON value that starts there, if one does."""
    try:
        return Parsed(*_DECODER.raw_decode(text, start))
    except (ValueError, RecursionError):
        return None


def parse(text: str) -> Any:
    """The JSON object or array that the whole text is, else None."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        return None
    parsed = parse_at(text, 0)
    return parsed.value if parsed and parsed.end == len(text) else None


def has_items(value: Any) -> bool:
    """Whether it is an object or an array, and not an empty one."""
    return isinstance(value, dict | list) and bool(value)


def record_lines(value: Any, path: str = "", depth: int = 0, nesting: int = 0) -> Iterator[str]:
    """What does not fit on a record's first line is indented below it, as that line usually names the record."""
    indent = " " * depth
    label = f"{path}: " if path else ""
    short = inline(value)
    if short is not None:
        yield f"{indent}{label}{short}"
    elif nesting > _DEEPEST:
        yield f"{indent}{label}…"
    elif isinstance(value, str):
        yield from _text_lines(value, path, depth, nesting)
    else:
        fields, nested = _split_fields(value, path)
        for line in _joined(fields):
            yield f"{indent}{label}{line}"
            indent = " " * (depth + 1)
        inner_depth = depth + 1 if fields else depth
        for inner_path, item in nested:
            yield from record_lines(item, inner_path, inner_depth, nesting + 1)


def inline(value: Any, room: int = LONGEST_RECORD) -> str | None:
    """The value on one line, if it fits."""
    if not isinstance(value, dict | list):
        return _scalar(value)
    if not value:
        return json.dumps(value)
    fields = []
    for key, item in _items(value):
        if room <= 0:  # which also ends the descent into a deeply nested value
            return None
        field = _field(key, item, room)
        if field is None or len(field) > room:
            return None
        room -= len(field) + len(", ")
        fields.append(field)
    return ", ".join(fields)


def _items(value: dict[str, Any] | list[Any]) -> Iterator[tuple[str, Any]]:
    """Each value after its key, which is on one line. The items of an array have an empty key."""
    if isinstance(value, dict):
        return ((" ".join(key.split()), item) for key, item in value.items())
    return (("", item) for item in value)


def _field(key: str, value: Any, room: int) -> str | None:
    text = inline(value, room - len(key) - len(" ()"))
    if text is None:
        return None
    if has_items(value):
        return f"{key} ({text})".lstrip()
    return f"{key}: {text}" if key else text


def _scalar(value: str | bool | None) -> str | None:
    if not isinstance(value, str):
        return json.dumps(value)
    if len(value) > _LONGEST_VALUE or len(value.splitlines()) > 1:
        return None
    value = value.strip()
    could_pass_for_fields = not value or ", " in value or ": " in value
    return f'"{value}"' if could_pass_for_fields else value


def _split_fields(value: dict[str, Any] | list[Any], path: str) -> tuple[list[str], list[tuple[str, Any]]]:
    """The fields that share a line, and the values that need their own, each after its path."""
    if isinstance(value, list) and not all(map(_is_short_scalar, value)):
        return [], [(path, item) for item in value]
    fields = []
    nested = []
    for key, item in _items(value):
        field = _field(key, item, _LONGEST_VALUE)
        if field is None:
            inner_path = f"{path}.{key}" if path else key
            nested.append((inner_path, item))
        else:
            fields.append(field)
    return fields, nested


def _is_short_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list) and _scalar(value) is not None


def _joined(fields: list[str]) -> Iterator[str]:
    line = ""
    for field in fields:
        if line and len(line) + len(field) > LONGEST_RECORD:
            yield line
            line = ""
        line = f"{line}, {field}" if line else field
    if line:
        yield line


def _text_lines(text: str, path: str, depth: int, nesting: int) -> Iterator[str]:
    """A long string, which may itself be JSON."""
    inner = parse(text)
    if inner is not None:
        yield from record_lines(inner, path, depth + 1, nesting + 1)
        return
    indent = " " * depth
    if path:
        yield f"{indent}{path}:"
        indent += " "
    for line in text.splitlines():
        yield indent + line
