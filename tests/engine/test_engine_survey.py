"""The digest's budget grows by the very notes that the digest gets."""

import pytest

from resultstore import Policy
from resultstore.budget import Limits
from resultstore.compaction import AgentNotes, Job, Record, RecordName, Slot
from resultstore.compaction.survey import Survey
from resultstore.formats import read_message
from resultstore.tokens import Counter
from tests.support.conversations import history, prose

LONG, SHORT = prose(1500, 1), prose(50, 2)


def survey(earlier, notes):
    """Of 11 new messages, after a compaction of 100 whose summaries tell of 90."""
    counter, name = Counter(), RecordName(100, 0, 0)
    limits = Limits(30_000, 30_000, 30_000, 30_000, results=None, fixed=0)
    job = Job._make([None] * len(Job._fields))._replace(
        slots=[Slot.of(index, read_message(wire, index), counter) for index, wire in enumerate(history(5))],
        parent=Record(name, [], "", [], 100, [], earlier, None, False, noted=90),
        counter=counter,
        limits=limits,
        notes=notes,
    )
    return Survey(job, Policy())


@pytest.mark.parametrize(
    ("earlier", "notes", "texts"),
    [
        ([SHORT], AgentNotes(LONG, messages_since=2), [LONG]),
        ([LONG], AgentNotes(SHORT, messages_since=2), [LONG, SHORT]),
        ([LONG], AgentNotes(SHORT, messages_since=40), [LONG]),
    ],
    ids=["newer", "an afterthought", "older"],
)
def test_the_digest_has_room_for_its_notes(earlier, notes, texts):
    with_notes, without = survey(earlier, notes), survey([], None)
    assert with_notes.summaries.texts == texts
    assert with_notes.shares.digest - without.shares.digest == sum(map(Counter().text, texts))
