"""JMESPath answers a slip with null, [] or 0. This watches a query run, to tell such an answer from a true one."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

_EXAMPLES = 4  # enough to show how values are spelt
_KEYS_SHOWN = 30  # those of a wide record, in a few lines
_BRIEF_CHARS = 30  # of a value that a note quotes, since all notes share the header line
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")

Node = dict[str, Any]


class Slips:
    def __init__(self, query: str) -> None:
        self._query = query
        self._found: set[str] = set()
        self._missed: dict[str, Any] = {}  # a key, and the first value that lacked it
        self._held: set[int] = set()  # the ids of comparisons that have had equal sides
        self._unequal: dict[int, list[tuple[Any, Any]]] = {}
        self._indexed: Any = None  # the last value that was indexed, and was no array
        self._has_indexed_array = False
        self._number_as_text = ""

    def saw_index(self, value: Any) -> None:
        if isinstance(value, list):
            self._has_indexed_array = True
        elif value is not None:
            self._indexed = value

    def saw_ordered(self, value: Any) -> None:
        if isinstance(value, str) and _NUMBER.fullmatch(value):
            self._number_as_text = value

    def saw_key(self, key: str, value: Any) -> None:
        if isinstance(value, dict) and key in value:
            self._found.add(key)
        elif value is not None:
            self._missed.setdefault(key, value)

    def saw_comparison(self, node: Node, left: Any, right: Any, *, equal: bool) -> None:
        if equal:
            self._held.add(id(node))
            return
        examples = self._unequal.setdefault(id(node), [])
        if len(examples) < _EXAMPLES and None not in (left, right) and (left, right) not in examples:
            examples.append((left, right))

    def notes(self) -> Iterator[str]:
        if self._indexed is not None and not self._has_indexed_array:
            yield f"An index was applied to {_brief(self._indexed)}. For the first of a filter's results: | [0]."
        if self._number_as_text:
            yield f"{_brief(self._number_as_text)} is text, where '9' > '10': order it by to_number(...)."
        for key, value in self._missed.items():
            if key not in self._found:
                yield self._about_key(key, value)
        for node, examples in self._unequal.items():
            if examples and node not in self._held:
                yield _about_unequal(examples)

    def _about_key(self, key: str, value: Any) -> str:
        if isinstance(value, list):
            return f"{key} was looked up in an array: write [].{key}."
        if not isinstance(value, dict):
            return f"{key} was looked up in {_brief(value)}, which has no keys."
        note = f"No object there has the key {key}."
        if f'"{key}"' in self._query:
            note += f" Double quotes name a key; text takes single quotes: '{key}'."
        keys = ", ".join(islice(value, _KEYS_SHOWN))
        on_one_line = " ".join(keys.split())
        return f"{note} Keys: {on_one_line}."


def _about_unequal(examples: list[tuple[Any, Any]]) -> str:
    lefts = _listed([left for left, _ in examples])
    rights = _listed([right for _, right in examples])
    return f"One comparison never had equal sides, such as {lefts} against {rights}. Case and type count."


def _listed(values: list[Any]) -> str:
    distinct = dict.fromkeys(map(_brief, values))
    return ", ".join(distinct)


def _brief(value: Any) -> str:
    if isinstance(value, list):
        return "an array"
    if isinstance(value, dict):
        return "an object"
    if isinstance(value, str):
        return repr(value[:_BRIEF_CHARS])
    return f"`{json.dumps(value)[:_BRIEF_CHARS]}`"
