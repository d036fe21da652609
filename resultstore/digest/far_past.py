"""What still counts of a very long conversation's oldest part: the words of people, and what those bear on."""

from collections.abc import Sequence
from itertools import pairwise

from msgspec.structs import replace

from ..history import Note
from .facts import FactFinder
from .outcomes import LONGEST_ANSWER
from .speech import SHORT_REPLY
from .words import FROM_THE_USER

_QUESTION_MARKS = ('?"', '？"', '؟"', '"question')
_SHORT_CALL = 400  # characters; a longer one brings a text of its own, and is not about one thing


class FarPast:
    def __init__(self, finder: FactFinder) -> None:
        self.turns = 0
        self.calls_passed_over = 0
        self._finder = finder
        self._named_in_answers: set[str] = set()

    def sift(self, notes: Sequence[Note]) -> list[Note]:
        """A cheap first choice from the next archive. What it lets through is then judged like any other text."""
        calls = self._calls_to_keep(notes)
        prompting = {before.position for before, note in pairwise(notes) if _is_short_reply(note)}
        self.turns = max((note.position + 1 for note in notes), default=self.turns)
        self.calls_passed_over += sum(note.kind == "call" and note.call not in calls for note in notes)
        kept = []
        for note in notes:
            prompts_a_reply = note.kind == "assistant" and note.position in prompting
            if note.kind == "user" or note.call in calls or prompts_a_reply:
                kept.append(note)
        return kept

    def _calls_to_keep(self, notes: Sequence[Note]) -> set[tuple[int, int]]:
        """Those that a person answered, and later ones about the same things, which may have outdated the answer."""
        asking = set()
        kept = set()
        for note in notes:
            if note.call is None:
                continue
            if note.kind == "call":
                if any(mark in note.text for mark in _QUESTION_MARKS):
                    asking.add(note.call)
                if self._bears_on_an_answer(note):
                    kept.add(note.call)
            elif len(note.text) <= LONGEST_ANSWER and (note.call in asking or FROM_THE_USER.match(note.text)):
                kept.add(note.call)
                self._named_in_answers.update(self._finder.identifiers(note.text))
        return kept

    def _bears_on_an_answer(self, call: Note) -> bool:
        if not self._named_in_answers or len(call.text) > _SHORT_CALL:
            return False
        return not self._named_in_answers.isdisjoint(self._finder.identifiers(call.text))


def without_text(note: Note) -> Note:
    """The bulk of an archive, which only its kind and its handle need outlast."""
    return replace(note, text="") if note.kind in ("assistant", "call", "result") else note


def _is_short_reply(note: Note) -> bool:
    return note.kind == "user" and len(note.text) <= SHORT_REPLY
