"""A new `Session` does not read what is long folded away, and sends the same as if it had."""

import copy

import pytest

from resultstore.engine import transcript
from tests.support.conversations import history, text_of, turn
from tests.support.providers import PROVIDERS, markers_in

TURNS = 300


@pytest.fixture
def reads(monkeypatch):
    counted, read_message = [], transcript.read_message
    monkeypatch.setattr(transcript, "read_message", lambda *given: counted.append(1) or read_message(*given))
    return counted


def without_shortcuts(session, messages):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcript, "_block_hash", lambda block, chain: None)
        return session.prepare(messages)


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_new_session_reads_only_both_ends_of_a_long_history(start, reads, format):
    messages = history(TURNS, 5, format=format)
    view = start().compact(messages)
    for number in range(TURNS, TURNS + 3):  # the record of a compaction that skipped blocks has their shortcuts too
        reads.clear()
        assert start().prepare(messages) == view
        assert len(reads) < 2 * transcript.BLOCK
        messages += turn(number, format=format)
        view = start().compact(messages, f"part {number}")


@pytest.mark.parametrize("is_kept", [False, True])
def test_an_edit_in_a_skipped_block_is_seen(start, is_kept):
    messages = history(TURNS, 5)
    messages.insert(201, {"role": "user", "content": "The code is 4417."})
    start().compact(messages)
    session = start()
    assert "4417" in text_of(session.prepare(messages))
    messages[201]["content"] = "The code is 9902."
    text = text_of((session if is_kept else start()).prepare(messages))
    assert "9902" in text and "4417" not in text


def test_a_session_that_skipped_blocks_can_go_back_into_them(start):
    messages = history(TURNS, 5)
    start().compact(messages)
    session = start()
    session.prepare(messages)
    for length in (len(messages), 401, 385, 301):
        fork = [*copy.deepcopy(messages[:length]), {"role": "user", "content": "Try another way."}]
        assert session.prepare(fork) == without_shortcuts(start(), fork)


def test_what_a_message_of_ours_takes_after_is_never_skipped(start):
    messages = history(TURNS, 5, format="anthropic")
    messages[200]["content"][0]["cache_control"] = {"type": "ephemeral"}
    messages[301]["reasoning_content"] = "Hm."
    view = start().compact(messages)
    assert markers_in(view[0]) and view[1]["reasoning_content"] == ""
    assert start().prepare(messages) == view
