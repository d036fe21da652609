"""SQLite answers many slips with a plausible number. These notes tell such an answer from a true one."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..tables.columns import Column
from ..tables.numbers import is_number
from ..tables.table import quoted
from .sqltext import Statement

_EXAMPLE_CHARS = 30  # of a value that a note quotes, since all notes share the header line
_EMPTY_TEXT = "''"
_DAY = re.compile(r"'\d{4}-\d\d-\d\d'")
_DAY_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_MEASURE = re.compile(r"\d[\d.,]* ?[^\d.,]{1,8}")  # 1.2G, 30 ms


class _Condition(NamedTuple):
    """The two words after a column's name, as far as the query has any."""

    operator: str = ""
    operand: str = ""

    def seeks_empty_cells(self) -> bool:
        return self.operator == "=" and self.operand in (_EMPTY_TEXT, "null")

    def drops_nulls_unawares(self) -> bool:
        return self.operator in ("!=", "<>", "not") and self.operand != _EMPTY_TEXT


def doubts(rows: list[list[Any]], columns: list[Column], statement: Statement) -> Iterator[str]:
    named = []
    for column in columns:
        if statement.mentions(column.name):
            named.append(column)
        elif statement.mentions(f"'{column.name}'"):
            yield f"'{column.name}' in single quotes is text; the column is {quoted(column.name)}."

    is_blank = not any(map(any, rows))  # no rows, or only NULL, 0 and ''
    if is_blank and named:
        yield _about_blank_answer(named)
    for column in named:
        if not is_blank:
            yield from _about_absent_value(column)
        if column.has_nulls:
            yield from _about_nulls(column, statement)
        if holds_text(column):
            yield from _about_text(column, statement)


def holds_text(column: Column) -> bool:
    return bool(column.examples) and not column.is_numeric


def first_example(column: Column) -> str:
    return _brief(column.examples[0])


def _about_blank_answer(named: list[Column]) -> str:
    examples = "; ".join(f"{quoted(column.name)} has {_examples(column)}" for column in named)
    return f"If you expected more, check the spelling, case and type of values: {examples}."


def _about_absent_value(column: Column) -> Iterator[str]:
    absent = column.unseen
    if column.is_numeric:  # '5' finds 5.0, though no cell is spelled so
        absent = {text for text in absent if not is_number(text)}
    if absent:
        value = _brief(min(absent))
        yield f"No {quoted(column.name)} is {value!r}; it has {_examples(column)}."


def _about_nulls(column: Column, statement: Statement) -> Iterator[str]:
    name = quoted(column.name)
    conditions = [_Condition(*rest[:2]) for rest in statement.words_after(column.name)]
    if any(condition.operator == "is" for condition in conditions):  # its author has thought of them
        return
    if any(condition.seeks_empty_cells() for condition in conditions):
        yield f"Empty cells are NULL: write {name} is null."
    elif any(condition.drops_nulls_unawares() for condition in conditions):
        yield f"{name} is NULL in some rows, which != and not leave out."


def _about_text(column: Column, statement: Statement) -> Iterator[str]:
    name = quoted(column.name)
    example = first_example(column)

    holds_booleans = all(text.strip().lower() in ("true", "false") for text in column.examples)
    if holds_booleans and not column.sought:
        yield f"{name} is text, not 1 or 0: test it as {name} = {example!r}."

    holds_measures = all(map(_MEASURE.fullmatch, column.examples))
    needs_numbers = statement.has_ordering() or statement.has_adding()
    if holds_measures and needs_numbers:
        yield f"{name} is text like {example!r}: sums, order and < > on it are not numeric."

    if _DAY_AND_TIME.match(example) and _ends_at_a_day(column, statement):
        yield f"{name} has times, which are greater than their bare day: compare date({name})."

    if statement.casts(column.name):
        yield "cast reads '1,200' as 1 and '$5' as 0: replace() such marks first."


def _ends_at_a_day(column: Column, statement: Statement) -> bool:
    """Whether a range is meant to end with a day, or to start after one."""
    for rest in statement.words_after(column.name):
        match rest[:4]:  # the longest is: between, a start, and, an end
            case ["between", *_, bound] | ["<=" | ">", bound, *_] if _DAY.fullmatch(bound):
                return True
    return False


def _examples(column: Column) -> str:
    if not column.examples:
        return "only NULL"
    shown = [_brief(example) for example in column.examples]
    if not column.is_numeric:
        shown = [repr(example) for example in shown]
    return "such as " + ", ".join(shown)


def _brief(value: str) -> str:
    return value[:_EXAMPLE_CHARS]
