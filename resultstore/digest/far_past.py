"""What still counts of a very long conversation's oldest part: the words of people, and what those answer."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from ..history import Note
from .outcomes import LONGEST_ANSWER
from .speech import SHORT_REPLY
from .words import FROM_THE_USER

_QUESTION_MARKS = ('?"', '？"', '؟"', '"question')


def said_by_people(notes: Sequence[Note]) -> list[Note]:
    """A cheap first sifting. What it lets through is then judged like any other text."""
    asking = {note.call for note in notes if note.kind == "call" and _may_ask(note)}
    answered = {note.call for note in notes if _may_be_an_answer(note, note.call in asking)}
    answered.discard(None)
    prompting = {before.position for before, note in pairwise(notes) if _is_short_reply(note)}
    return [
        note
        for note in notes
        if note.kind == "user" or note.call in answered or (note.kind == "assistant" and note.position in prompting)
    ]


def without_text(note: Note) -> Note:
    """The bulk of an archive, which only its kind and its handle need outlast."""
    return replace(note, text="") if note.kind in ("assistant", "call", "result") else note


def _may_ask(call: Note) -> bool:
    return any(mark in call.text for mark in _QUESTION_MARKS)


def _may_be_an_answer(note: Note, was_asked: bool) -> bool:
    if note.kind != "result" or len(note.text) > LONGEST_ANSWER:
        return False
    return was_asked or bool(FROM_THE_USER.match(note.text))


def _is_short_reply(note: Note) -> bool:
    return note.kind == "user" and len(note.text) <= SHORT_REPLY
