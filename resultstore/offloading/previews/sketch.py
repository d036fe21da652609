"""Writes a JSON value within a number of bytes: its keys, its counts and a sample, itself written like JSON.

Values stay undecoded (`Raw`) until they are shown, so a large document costs little more than a scan.
"""

import json
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Raw

from ...tables.records import Container, is_container, open_raw, opener
from .common import cut, size

# Sizes are in bytes.
_SMALLEST = 14  # that a value needs in order to say anything
_SMALLEST_CONTAINER = 4 * _SMALLEST  # in less, only its members are counted
_SHORT_VALUE = 200  # up to which an array or object is shown as it is
_SHORT_IF_INDENTED = 5 * _SHORT_VALUE  # most of a value may be indentation
_LONGEST_NUMBER = 32
_LONGEST_KEY = 60
_STRING_IN_A_LIST = 200  # that one of several strings may take, even where that is over a third of the room
_SEPARATOR = len(",\n")
_BRACKETS = len("[]")
_DEEPEST = 8  # levels that are shown; no room is left for more

_MOST_ITEMS = 12
_MOST_ITEMS_WITHIN_A_LIST = 2  # the outer list's other items need room too

# An object is taken for a map of records if it has so many members, and the first few have the same keys.
_FEWEST_RECORDS = 5
_RECORDS_COMPARED = 3
_LARGEST_RECORD = 2**20

_FAILURE_WORDS = ("FAIL", "rror: ", "FATAL", "panic: ", "ERROR")
_ROOM_FOR_A_FAILURE = 300  # in less, a third shows nothing
_BEFORE_A_FAILURE = 80  # characters of its line

quote = json.JSONEncoder(ensure_ascii=False).encode


class _Member(NamedTuple):
    label: str
    """The key and its colon. Empty in an array."""
    value: Raw


def sketch(document: Container, room: int) -> str:
    return _show_container(document, room, depth=0, in_list=False)


def _show(value: Raw, room: int, depth: int, in_list: bool) -> str:
    if opener(value) == b'"':
        return _show_string(msgspec.json.decode(value), max(room, _SMALLEST))
    if not is_container(value):
        return cut(str(value, "utf-8"), _LONGEST_NUMBER)
    if len(value) < _SHORT_IF_INDENTED:
        compact = msgspec.json.format(value, indent=-1)
        has_escapes = b"\\u" in compact  # the long way shows them as letters
        if len(compact) <= min(room, _SHORT_VALUE) and not has_escapes:
            return compact.decode()
    return _show_container(open_raw(value), room, depth + 1, in_list)


# Strings


def _show_string(text: str, room: int) -> str:
    failure = _failure_in(text, room)
    if failure is not None:
        return _show_log(text, failure, room)
    if len(text) >= 2 * room:  # the middle would be cut anyway
        text = text[:room] + text[-room:]
    return cut(quote(text), room, keep_end=0.3)


def _failure_in(text: str, room: int) -> int | None:
    """Where a log inside a field tells of a failure, between the start and the end that are shown anyway."""
    if room <= _ROOM_FOR_A_FAILURE:
        return None
    for word in _FAILURE_WORDS:
        place = text.find(word, room // 3, -room // 3)
        if place >= 0:
            return place
    return None


def _show_log(text: str, failure: int, room: int) -> str:
    """One string, of which the start, the failure and the end have a third each."""
    third = room // 3
    line_start = max(failure - _BEFORE_A_FAILURE, text.rfind("\n", 0, failure))
    from_failure = text[line_start : line_start + room]
    start = cut(quote(text[:room]), third)
    middle = cut(quote(from_failure).removeprefix('"'), third)
    end = cut(quote(text[-room:]), third, keep_end=1)
    return start + middle + end[1:]  # without its opening ellipsis or quote


# Arrays and objects


def _show_container(items: Container, room: int, depth: int, in_list: bool) -> str:
    is_array = isinstance(items, list)
    opening, closing = ("[", "]") if is_array else ("{", "}")
    count = f"…{len(items):,} {'items' if is_array else 'keys'}"
    if not items:
        return opening + closing
    if room < _SMALLEST_CONTAINER or depth > _DEEPEST:
        return opening + count + closing

    members = _first_members(items, room)
    total = f"{count} in all"
    room -= size(total) + _SEPARATOR + _BRACKETS
    if is_array or _are_records(members):
        most = _MOST_ITEMS_WITHIN_A_LIST if in_list else _MOST_ITEMS
        shown = _show_items(members[:most], room, depth)
    else:
        shown = _show_fields(members, room, depth, in_list)
    if len(shown) < len(items):
        shown.append(total)
    separator = "," if depth else ",\n"
    return opening + separator.join(shown) + closing


def _first_members(items: Container, room: int) -> list[_Member]:
    """All that have a chance to be shown."""
    most = room // _SEPARATOR
    if isinstance(items, list):
        return [_Member("", item) for item in items[: min(most, _MOST_ITEMS)]]
    members = []
    for key, value in islice(items.items(), most):
        label = cut(quote(key), _LONGEST_KEY) + ":"
        members.append(_Member(label, value))
    return members


def _are_records(members: list[_Member]) -> bool:
    """An object that maps ids to records is a list in all but name."""
    if len(members) < _FEWEST_RECORDS:
        return False
    values = [member.value for member in members[:_RECORDS_COMPARED]]
    if any(opener(value) != b"{" or len(value) > _LARGEST_RECORD for value in values):
        return False
    key_sets = {frozenset(open_raw(value)) for value in values}
    return len(key_sets) == 1


def _show_items(members: list[_Member], room: int, depth: int) -> list[str]:
    """Items of one sort: the first as fully as possible, then more while they fit about as fully."""
    are_several = len(members) > 1
    shown: list[str] = []
    for label, value in members:
        if shown:
            about_as_full = size(shown[0]) * 2 // 3
            if room < max(_SMALLEST, about_as_full):
                break
        share = room
        if are_several and opener(value) == b'"':
            share = min(room, max(_STRING_IN_A_LIST, room // 3))
        text = label + _show(value, share - size(label), depth, in_list=are_several)
        if shown and size(text) > room:
            break
        shown.append(text)
        room -= size(text) + _SEPARATOR
    return shown


def _show_fields(members: list[_Member], room: int, depth: int, in_list: bool) -> list[str]:
    """As many keys as fit. Values share the rest evenly, and what a small one leaves goes to the larger."""
    if _count_fitting(members, room, value_bytes=_SMALLEST) < len(members):
        # Some keys are left out anyway, so those that stay get more room.
        members = members[: _count_fitting(members, room, value_bytes=2 * _SMALLEST)]
    room -= sum(size(member.label) + _SEPARATOR for member in members)
    shown = [""] * len(members)
    smallest_first = sorted(range(len(members)), key=lambda index: len(members[index].value))
    for done, index in enumerate(smallest_first):
        label, value = members[index]
        share = room // (len(members) - done)
        text = _show(value, share, depth, in_list)
        shown[index] = label + text
        room -= size(text)
    return shown


def _count_fitting(members: list[_Member], room: int, value_bytes: int) -> int:
    """How many of the first members fit, if no value takes more than `value_bytes`."""
    for count, (label, value) in enumerate(members):
        room -= size(label) + min(len(value), value_bytes) + _SEPARATOR
        if room < 0:
            return count
    return len(members)
