"""What the model is told about its tools, and how its arguments are understood."""

import json
import re
from collections.abc import Mapping
from typing import Any

from ..errors import InvalidInput

READ, SEARCH = "read_result", "search_history"

_LAST_LINES = re.compile(r"-(?P<count>[1-9]\d{0,17})")
_LINE_RANGE = re.compile(r"(?P<first>\d{1,18})(?:(?P<dash>[-–:,]|\.\.|to)(?:(?P<last>\d{1,18})|end|-1)?)?")

TOOLS: list[dict[str, Any]] = [
    {
        "name": READ,
        "description": "Read a stored result that was cut or cleared from this conversation. "
        "Give its handle and one of lines, offset, pattern, json or sql. "
        "A long answer ends with the next call's arguments.",
        "parameters": {
            "type": "object",
            "properties": {
                "handle": {"type": "string", "description": "r_..."},
                "lines": {"type": "string", "description": "A range, like 120-180"},
                "offset": {"type": "integer", "description": "Byte to start at"},
                "pattern": {"type": "string", "description": "Regex; shows matching lines"},
                "context": {"type": "integer", "description": "Lines around each match"},
                "json": {"type": "string", "description": "JMESPath, like items[?id=='a'].name"},
                "sql": {
                    "type": "string",
                    "description": "SQLite on CSV or JSON rows, like select a, sum(b) from result group by 1. 7/2=3.5",
                },
            },
            "required": ["handle"],
        },
    },
    {
        "name": SEARCH,
        "description": "Search all earlier messages and results that left this conversation. "
        "Returns passages with turn, speaker and handle; a higher turn is later.",
        "parameters": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "description": "A question, keywords, an exact identifier, or: turn 12"},
                "offset": {"type": "integer", "description": "Hits to skip"},
            },
            "required": ["query"],
        },
    },
]


def parse_arguments(tool: str, arguments: object) -> dict[str, Any]:
    """The arguments that were really given: in strict mode, models fill the others with null or ""."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments, strict=False)
        except (ValueError, RecursionError):
            arguments = None
    schema = next(spec["parameters"] for spec in TOOLS if spec["name"] == tool)
    usage = f"{tool} takes a JSON object with {', '.join(schema['properties'])}; {schema['required'][0]} is required."
    if not isinstance(arguments, Mapping):
        raise InvalidInput(usage)
    given = {name: value for name, value in arguments.items() if value not in (None, "", [])}
    if not set(schema["required"]) <= given.keys() <= schema["properties"].keys():
        raise InvalidInput(usage)
    return given


def parse_text(name: str, value: object) -> str:
    if not isinstance(value, str | int | float):
        raise InvalidInput(f"{name} must be a string.")
    return str(value)


def parse_handle(value: object) -> str:
    """The handle, also from within quotes or a stored file's path."""
    handles: list[str] = re.findall(r"(?<![a-z0-9])r_[a-z0-9]+", parse_text("handle", value).lower())
    if not handles:
        raise InvalidInput(f"A handle starts with r_. Copy it from the stored result, or find it with {SEARCH}.")
    return handles[-1]


def parse_count(name: str, value: object) -> int:
    number = re.fullmatch(r"(\d{1,18})(?:\.0)?", parse_text(name, value or 0).strip())
    if not number:
        raise InvalidInput(f"{name} must be a whole number, zero or more.")
    return int(number[1])


def parse_lines(value: object, total: int) -> tuple[int, int]:
    """The first and last line meant by 5, "120-180", "120-", [120, 180] or "-20", the last twenty."""
    text = _range_as_text(value)
    tail = _LAST_LINES.fullmatch(text)
    if tail:
        left_out = max(total - int(tail["count"]), 0)
        return left_out + 1, total

    span = _LINE_RANGE.fullmatch(text)
    if not span or _is_backwards(span):
        raise InvalidInput('lines takes one range: "120-180", "120", "120-" or, for the last twenty, "-20".')
    first = max(int(span["first"]), 1)
    if first > max(total, 1):  # an empty result can still be read from line 1
        raise InvalidInput(f"The result has only {total} lines.")
    last = first
    if span["dash"]:
        last = max(first, int(span["last"] or total))
    return first, min(last, total)


def _range_as_text(value: object) -> str:
    """Without spaces, brackets, quotes, and the L of L120."""
    parts = value if isinstance(value, list | tuple) else [value]
    texts = ["" if part is None else parse_text("lines", part) for part in parts]
    return re.sub(r"[\sL\[\]\"']", "", ",".join(texts))


def _is_backwards(span: re.Match[str]) -> bool:
    return span["last"] is not None and int(span["last"]) < int(span["first"])
