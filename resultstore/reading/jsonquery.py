"""A model's JMESPath query on a stored result, in bounded time and memory."""

import contextlib
import io
import json
import re
import time
from collections.abc import Iterable, Iterator
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError
from jmespath.functions import Functions
from jmespath.visitor import Options, TreeInterpreter

from ..errors import InvalidInput, LimitExceeded
from ..storage import Blob
from ..tables.records import decode_all
from .pages import END, fit, next_call, shortened
from .slips import Slips

MAX_BYTES = 32 << 20  # as Python objects, it takes about ten times that
MAX_VALUES = 2_000_000  # in a document; a query may build twice as many
MAX_SECONDS = 5.0  # as for patterns and SQL

# What a query builds is counted in values.
_BUDGET_FOR_ANY_DOCUMENT = 200_000
_BUDGET_PER_BYTE = 2  # of the document
_CHARS_PER_VALUE = 16
_REFERENCES_PER_VALUE = 4  # a copied list shares its members, so it costs less than building them

_MARKS_OF_A_VALUE = b",:[{\n"  # one stands before each value, so they tell a document's size without a parse
_SYNTAX = "JMESPath examples: keys(@), items[0].name, items[?id=='a' && size>`5`], \"odd-key\", length(items)."
# JMESPath wants `5` and `true` in backticks, and models forget them. Quoted text is matched only to be passed over.
_BARE_LITERAL = re.compile(
    r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|([<>]=?|[=!]=)\s*(-?\d+(?:\.\d+)?|true|false|null)(?![\w.])"""
)
_MIXED_TYPES = "It mixes types (to_number(x) turns '5' into 5) or has a number out of range"
_GROWING = {"multi_select_list", "multi_select_dict", "function_expression", "literal"}
_COPYING = {"slice", "flatten", "projection", "filter_projection", "value_projection"}

# A float that keeps its spelling. jmespath checks types by their names.
_Spelled = type("float", (float,), {"__slots__": ("spelling",)})


def read_json(blob: Blob, query: str, offset: int, room: int) -> str:
    tree = _parse(query)
    document = _load(blob)
    slips = Slips(query)
    budget = min(2 * MAX_VALUES, _BUDGET_FOR_ANY_DOCUMENT + _BUDGET_PER_BYTE * blob.size)
    with _explaining_failure():
        interpreter = _Bounded(budget, slips)
        value = interpreter.visit(tree, document)
        note = shortened(" ".join(slips.notes()), room // 2)
        room -= len(note.encode())
        text = _spelled_past(offset + room, value, interpreter)
    if offset >= len(text):
        raise InvalidInput(f"With json, offset counts bytes of the answer, which has only {len(text)}.")

    page = fit(bytes(text[offset : offset + room + 1]), room)
    stop = offset + len(page)
    if value is None:
        header = f"{blob.handle}: nothing there. The top is {_describe(document)}; try keys(@)"
    else:
        header = f"{blob.handle}: {_describe(value)}"
    if note:
        header += f". {note}"
    footer = END if stop == len(text) else next_call(handle=blob.handle, json=query, offset=stop)
    return "\n".join([header, page.decode(errors="ignore"), footer])


def _parse(query: str) -> Any:
    try:
        return jmespath.compile(_as_meant(query)).parsed
    except (ValueError, RecursionError) as error:
        position = getattr(error, "lex_position", 0)
        raise InvalidInput(f"Invalid query at character {position}. {_SYNTAX}") from None


def _as_meant(query: str) -> str:
    query = re.sub(r"^\s*\$?\.?", "", query) or "@"  # "$.a" and ".a" mean "a"
    return _BARE_LITERAL.sub(_in_backticks, query)


def _in_backticks(match: re.Match[str]) -> str:
    operator, literal = match.groups()
    return f"{operator}`{literal}`" if operator else match[0]


@contextlib.contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise LimitExceeded("The query or its answer is nested too deeply. Use pattern instead.") from None
    except JMESPathTypeError as error:  # its own message quotes the data
        wanted = " or ".join(error.expected_types)
        raise InvalidInput(f"{error.function_name}() needs {wanted}, not {error.actual_type}.") from None
    except (TypeError, ValueError, ArithmeticError) as error:
        reason = error if isinstance(error, JMESPathError) else _MIXED_TYPES
        raise InvalidInput(f"The query failed: {reason}. {_SYNTAX}") from None


def _spelled_past(size: int, value: Any, interpreter: "_Bounded") -> bytearray:
    """The value as JSON: all of it, or a start of more than `size` bytes."""
    text = bytearray()
    for piece in _spell(value, "\n"):
        text += piece.encode(errors="backslashreplace")
        interpreter.spend(0)  # looks at the clock
        if len(text) > size:
            break
    return text


def _describe(value: Any) -> str:
    if isinstance(value, list):
        return f"an array of length {len(value)}"
    if isinstance(value, dict):
        return f"an object of length {len(value)}"
    return "one value"


def _load(blob: Blob) -> Any:
    """The document; for JSON Lines, the array of its records."""
    if blob.size > MAX_BYTES or _most_values_in(blob) > MAX_VALUES:
        raise LimitExceeded(f"json reads up to {MAX_BYTES >> 20} MiB and {MAX_VALUES:,} values. Use sql or pattern.")
    errors = "replace" if blob.form == "bytes" else "surrogatepass"
    text = blob.read(0, blob.size).decode("utf-8-sig", errors)
    # Calling a Python hook lets other threads run during a long parse.
    decoder = json.JSONDecoder(parse_float=_parse_float, object_hook=lambda members: members, strict=False)
    try:
        return decode_all(decoder, text)
    except RecursionError:
        raise LimitExceeded("The JSON is nested too deeply. Use pattern instead.") from None
    except ValueError as error:
        where = f" at line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInput(f"The result cannot be read as JSON{where}. Use pattern or lines instead.") from None


def _most_values_in(blob: Blob) -> int:
    count = 0
    for chunk in blob.chunks(0):
        count += sum(map(chunk.count, _MARKS_OF_A_VALUE))
    return count


def _parse_float(spelling: str) -> Any:
    plain = float(spelling)
    if repr(plain) == spelling:
        return plain
    number = _Spelled(spelling)
    number.spelling = spelling
    return number


def _spell(value: Any, gap: str = "") -> Iterator[str]:
    """Compact JSON, made only as far as it is read, with `gap` between the outermost members."""
    if isinstance(value, list | dict):
        brackets = "[]" if isinstance(value, list) else "{}"
        yield brackets[0]
        for index, member in enumerate(value):
            if index:
                yield "," + gap
            if isinstance(value, dict):
                yield json.encoder.encode_basestring(member) + ":"
                member = value[member]
            yield from _spell(member)
        yield brackets[1]
    elif isinstance(value, str):
        yield json.encoder.encode_basestring(value)
    else:
        yield getattr(value, "spelling", None) or json.dumps(value)


class _Bounded(TreeInterpreter, Functions):
    """Pays for each value that it builds as if spelled out, so shared references cannot hide an explosion."""

    def __init__(self, budget: int, slips: Slips) -> None:
        super().__init__(Options(custom_functions=self))
        self._budget = budget
        self._slips = slips
        self._deadline = time.monotonic() + MAX_SECONDS

    def spend(self, values: int) -> None:
        self._budget -= values
        if self._budget < 0:
            raise LimitExceeded("The query builds too much data. Select less, or use pattern.")
        if time.monotonic() > self._deadline:
            raise LimitExceeded(f"The query takes over {MAX_SECONDS:g} s. Select less, or use pattern.")

    def visit(self, node: Any, value: Any) -> Any:
        result = getattr(self, "visit_" + node["type"])(node, value)
        if node["type"] in _GROWING:
            self._weigh(result)
        elif node["type"] in _COPYING:
            self.spend(len(result or ()) // _REFERENCES_PER_VALUE)
        elif node["type"] == "comparator":
            self.spend(0)
        return result

    def visit_field(self, node: Any, value: Any) -> Any:
        self._slips.saw_key(node["value"], value)
        return value.get(node["value"]) if isinstance(value, dict) else None

    def visit_index(self, node: Any, value: Any) -> Any:
        self._slips.saw_index(value)
        return super().visit_index(node, value)

    def visit_comparator(self, node: Any, value: Any) -> Any:
        if node["value"] not in ("eq", "ne"):
            for side in node["children"]:
                if side["type"] == "literal":
                    self._slips.saw_ordered(side["value"])
            return super().visit_comparator(node, value)
        left, right = (self.visit(side, value) for side in node["children"])
        equal = self.COMPARATOR_FUNC["eq"](left, right)
        self._slips.saw_comparison(node, left, right, equal=equal)
        return equal == (node["value"] == "eq")

    def call_function(self, function_name: str, resolved_args: Any) -> Any:
        match function_name, resolved_args:
            case "join", [str(separator), list(parts)]:
                self.spend(len(separator) * len(parts) // _CHARS_PER_VALUE)
            case "to_string", [value] if not isinstance(value, str):
                text = io.StringIO()
                for piece in _spell(value):
                    self.spend(text.write(piece) // _CHARS_PER_VALUE)
                return text.getvalue()
            case "max" | "min" | "sort", [[first, *_]]:
                self._slips.saw_ordered(first)
            case "max_by" | "min_by" | "sort_by", [[first, *_], key] if hasattr(key, "expression"):
                self._slips.saw_ordered(self.visit(key.expression, first))
            case "contains" | "starts_with" | "ends_with", [None, _]:
                return False  # a record without the field does not spoil a filter
        return super().call_function(function_name, resolved_args)

    def _weigh(self, value: Any) -> None:
        pending: list[Iterable[Any]] = [(value,)]
        while pending:
            cost = 0
            for member in pending.pop():
                cost += 1
                if isinstance(member, str):
                    cost += len(member) // _CHARS_PER_VALUE
                elif isinstance(member, list):
                    pending.append(member)
                elif isinstance(member, dict):
                    cost += sum(map(len, member)) // _CHARS_PER_VALUE
                    pending.append(member.values())
            self.spend(cost)
