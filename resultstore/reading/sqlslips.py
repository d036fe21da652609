"""SQLite answers many slips with a plausible number. These notes tell such an answer from a true one."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ..tables.columns import Column
from ..tables.numbers import is_number
from ..tables.table import quoted

ADDING = frozenset(["sum", "total", "avg", "median"])

_ORDERING = frozenset(["<", ">", "<=", ">=", "between", "order", "min", "max"])
_EQUALITY = frozenset(["=", "==", "!=", "<>", "is"])
_DAY = re.compile(r"'\d{4}-\d\d-\d\d'")
_DAY_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_MEASURE = re.compile(r"\d[\d.,]* ?[^\d.,]{1,8}")  # 1.2G, 30 ms


def is_added(column: Column, words: list[str]) -> bool:
    """As in sum(name) or sum(r.name)."""
    for at, word in enumerate(words):
        if word in ADDING and words[at + 1 : at + 2] == ["("]:
            argument = list(takewhile(lambda word: word != ")", words[at + 2 :]))
            if argument == [column.name.lower()] or argument[1:] == [".", column.name.lower()]:
                return True
    return False


def compared_texts(name: str, tokens: list[str], words: list[str]) -> set[str]:
    """Those in name = 'a', name != 'a' and name in ('a', 'b')."""
    operands = []
    for at, word in enumerate(words):
        if word != name.lower():
            continue
        rest = [token for token in tokens[at + 1 :] if token.lower() != "not"]
        operator = "".join(rest[:1]).lower()
        if operator in _EQUALITY and "".join(rest[2:3]).lower() not in ("|", "collate"):
            operands += rest[1:2]
        elif operator == "in" and "".join(rest[2:3]).startswith("'"):
            operands += takewhile(lambda token: token != ")", rest[2:])
    return {operand[1:-1].replace("''", "'") for operand in operands if operand.startswith("'")} - {""}


def doubts(rows: list[list[Any]], columns: list[Column], words: list[str]) -> Iterator[str]:
    named = [column for column in columns if column.name.lower() in words]
    for column in columns:
        if f"'{column.name.lower()}'" in words and column not in named:
            yield f"'{column.name}' in single quotes is text; the column is {quoted(column.name)}."
    is_blank = not any(map(any, rows))
    if is_blank and named:
        examples = (f"{quoted(column.name)} has {_examples(column)}" for column in named)
        yield f"If you expected more, check the spelling, case and type of values: {'; '.join(examples)}."
    for column in named:
        absent = sorted(text for text in column.unseen if not (column.is_numeric and is_number(text)))
        if absent and not is_blank:
            yield f"No {quoted(column.name)} is {absent[0][:30]!r}; it has {_examples(column)}."
        yield from _about_nulls(column, words)
        if not column.is_numeric and column.examples:
            yield from _about_text(column, words)


def _about_nulls(column: Column, words: list[str]) -> Iterator[str]:
    if not column.has_nulls:
        return
    name = quoted(column.name)
    tests = [words[at + 1 : at + 3] for at, word in enumerate(words) if word == column.name.lower()]
    if any(test[:1] == ["is"] for test in tests):  # its author has thought of them
        return
    if ["=", "''"] in tests or ["=", "null"] in tests:
        yield f"Empty cells are NULL: write {name} is null."
    elif any(test[:1] in (["!="], ["<>"], ["not"]) and test[1:] != ["''"] for test in tests):
        yield f"{name} is NULL in some rows, which != and not leave out."


def _about_text(column: Column, words: list[str]) -> Iterator[str]:
    name, example = quoted(column.name), column.examples[0][:30]
    is_ordered = not _ORDERING.isdisjoint(words)
    if {text.strip().lower() for text in column.examples} <= {"true", "false"} and not column.sought:
        yield f"{name} is text, not 1 or 0: test it as {name} = {example!r}."
    if all(map(_MEASURE.fullmatch, column.examples)) and (is_ordered or not ADDING.isdisjoint(words)):
        yield f"{name} is text like {example!r}: sums, order and < > on it are not numeric."
    if _DAY_AND_TIME.match(example) and _ends_at_a_day(column, words):
        yield f"{name} has times, which are greater than their bare day: compare date({name})."
    if any(words[at - 2 : at + 1] == ["cast", "(", column.name.lower()] for at in range(2, len(words))):
        yield "cast reads '1,200' as 1 and '$5' as 0: replace() such marks first."


def _ends_at_a_day(column: Column, words: list[str]) -> bool:
    tests = (words[at + 1 : at + 5] for at, word in enumerate(words[:-2]) if word == column.name.lower())
    bounds = (test[-1] if test[0] == "between" else test[1] for test in tests if test[0] in ("between", "<=", ">"))
    return any(map(_DAY.fullmatch, bounds))


def _examples(column: Column) -> str:
    shown = [example[:30] if column.is_numeric else repr(example[:30]) for example in column.examples]
    return f"such as {', '.join(shown)}" if shown else "only NULL"
