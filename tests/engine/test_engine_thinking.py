"""Anthropic thinking that an edit of ours has made stale is left out for good. All other thinking stays."""

import pytest

from resultstore import Session
from resultstore.errors import StorageError
from resultstore.storage import Store
from tests.support.conversations import WRITERS, history, prose, text_of, turn
from tests.support.providers import Anthropic

provider, write = Anthropic(), WRITERS["anthropic"]


def go_on(messages, sent, n, tokens=300):
    """The history after the model has answered `sent` with thinking and a call."""
    provider.accept(sent)
    return messages + turn(n, tokens, "anthropic", thought=(f"thought {n}", provider.sign(sent)))


def thoughts(view):
    provider.accept(view)
    return [n for n in range(20) if f"thought {n}\n" in text_of(view)]


def unmanaged(*sizes):
    messages = history(0, format="anthropic")
    for n, tokens in enumerate(sizes):
        messages = go_on(messages, messages, n, tokens)
    return messages


def test_a_compaction_drops_old_thinking_and_later_thinking_stays(start):
    messages = unmanaged(600, 600, 600)
    assert thoughts(start().prepare(messages)) == [0, 1, 2]
    view = start().compact(messages)
    assert thoughts(view) == []
    messages = go_on(messages, view, 3)
    assert thoughts(start().prepare(messages)) == [3]


@pytest.mark.parametrize("window", [4000, 8000, 128_000])
def test_a_stub_sent_from_the_first_keeps_thinking_whatever_the_window_becomes(start, events, window):
    messages = unmanaged(1200, 5000)
    messages = go_on(messages, sent := start().prepare(messages), 2)
    view = start(window).prepare(messages)
    assert len(events.of("offloaded")) == 1
    assert thoughts(view) == [0, 1, 2] and view[: len(sent)] == sent


@pytest.mark.parametrize("stored_before", [False, True])
def test_a_history_first_seen_midway(start, stored_before):
    session, messages = start(), unmanaged(5000, 300)
    if stored_before:
        session.offload(messages[2]["content"][0]["content"])
    view = session.prepare(messages)
    assert thoughts(view) == []
    assert session.prepare(messages) == start().prepare(messages) == view
    messages = go_on(messages, view, 2)
    assert thoughts(session.prepare(messages)) == thoughts(start().prepare(messages)) == [2]


@pytest.mark.parametrize("restart", [False, True])
def test_a_crash_between_the_stub_and_its_record(start, monkeypatch, restart):
    def crash(*_):
        raise KeyboardInterrupt

    session, messages = start(), unmanaged(5000, 300)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "create_record", crash)
        session.prepare(messages)
    assert thoughts((start() if restart else session).prepare(messages)) == []


def test_stale_thinking_is_left_out_even_if_that_cannot_be_recorded(start, monkeypatch):
    def refuse(*_):
        raise StorageError("the disk is full")

    session, messages = start(), unmanaged(5000, 300)
    with monkeypatch.context() as patch:
        patch.setattr(Store, "create_record", refuse)
        view = session.prepare(messages)
        assert thoughts(view) == []
    messages = go_on(messages, view, 2)
    assert session.prepare(messages) == start().prepare(messages)
    assert thoughts(session.prepare(messages)) == []


def test_thinking_signed_under_a_record_that_is_damaged(start, root):
    messages = unmanaged(600, 600, 600)
    messages = go_on(messages, start().compact(messages), 3)
    next(root.rglob("*.record")).write_bytes(b"torn")
    assert thoughts(start().prepare(messages)) == []


@pytest.mark.parametrize("is_kept", [True, False])
@pytest.mark.parametrize("requests_meanwhile", [1, 2])
def test_thinking_signed_while_another_worker_compacted(start, is_kept, requests_meanwhile):
    session, messages = start(), unmanaged(600, 600, 600)
    later = go_on(messages, session.prepare(messages), 3) if requests_meanwhile == 2 else messages + write.user("And?")
    sent = session.prepare(later)
    start().compact(messages)
    view = (session if is_kept else start()).prepare(go_on(later, sent, 4))
    assert thoughts(view) == [] and "<conversation-digest" in text_of(view)


@pytest.mark.parametrize("is_sent_again", [False, True])
def test_a_request_that_is_compacted_after_its_reply_has_come(start, is_sent_again):
    session, messages = start(), unmanaged(600, 600, 600)
    sent = session.prepare(messages)
    session.record_usage(provider.accept(sent))
    compacted = session.compact(messages)  # as from a tool, before the reply is appended
    if is_sent_again:
        sent = compacted
        session.record_usage(provider.accept(sent))
    assert thoughts(start().prepare(go_on(messages, sent, 3))) == ([3] if is_sent_again else [])


def test_a_request_that_is_compacted_twice_after_its_reply_has_come(start):
    session, messages = start(), unmanaged(600, 600, 600)
    sent = session.prepare(messages)
    session.record_usage(provider.accept(sent))
    session.compact(messages)
    session.compact(messages)
    assert thoughts(start().prepare(go_on(messages, sent, 3))) == []


def test_compacting_the_start_of_a_history_that_was_never_prepared(start):
    start().compact(unmanaged(600, 600, 600))
    messages = unmanaged(600, 600, 600, 300, 300)
    view = start().prepare(messages)
    assert thoughts(view) == []
    assert thoughts(start().prepare(go_on(messages, view, 5))) == [5]


def test_a_turn_that_the_caller_wrote_itself_leaves_thinking_sound(start):
    messages = unmanaged(600, 600, 600)
    messages = go_on(messages, start().compact(messages), 3) + turn(4, 100, "anthropic")
    assert thoughts(start().prepare(messages)) == [3]


def test_sub_agents_that_share_a_first_message_and_a_result(start):
    session, first = start(), unmanaged(5000, 300)
    second = go_on(first[:3], first[:3], 5)
    for messages in (first, second):
        view = session.prepare(messages)
        assert thoughts(view) == []
        assert thoughts(start().prepare(go_on(messages, view, 7))) == [7]


@pytest.mark.parametrize("after", [[], write.user("Go on.")])
def test_a_message_that_holds_only_thinking_is_never_left_empty(start, after):
    messages = unmanaged(600, 600, 600)
    messages += [
        {"role": "system", "content": "Be brief."},
        *write.reply("", thought=(prose(9), provider.sign(messages))),
    ]
    view = start(reserve_recent_tokens=300).compact(messages + after)
    assert thoughts(view + write.user("Well?")) == []
    assert view[-1]["role"] == (messages + after)[-1]["role"]


def test_thinking_that_a_gateway_carries_in_chat_messages(root):
    messages = history(6)
    for message in messages[1::2]:
        message["thinking_blocks"] = [{"type": "thinking", "thinking": "", "signature": "sig"}]
    view = Session("s", root=root).compact(messages)
    assert view[-2] == {**messages[-2], "thinking_blocks": []}
    messages[-2]["content"] = ""  # another spelling of null
    assert Session("s", root=root).prepare(messages)[-2] == {**messages[-2], "thinking_blocks": []}
