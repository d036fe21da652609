"""Memory is only a cache: what a session learns is stored, cheaply."""

import contextlib
import copy
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from resultstore import ContextOverflow, Policy, Session
from resultstore.storage import gc, list_sessions, verify
from tests.support.conversations import WRITERS, history, prose, text_of, turn
from tests.support.providers import PROVIDERS, Chat, Rejected

VAGUE = ValueError("Your input exceeds the context window")


def with_reminder(messages, kind, step):
    """As a caller sends it that does not keep the reminder."""
    reminder = f"Reminder: this is step {step}."
    if kind == "message":
        return [*messages, {"role": "user", "content": reminder}]
    if kind == "inside":
        last = copy.deepcopy(messages[-1])
        field = "output" if "output" in last else "content"
        last[field] += f"\n{reminder}" if isinstance(last[field], str) else [{"type": "text", "text": reminder}]
        return [*messages[:-1], last]
    return messages


def converse(session_for, seed):
    """All that an agent and its sub-agent send, to a provider that counts otherwise and may take less."""
    chance = random.Random(seed)
    format = chance.choice(list(PROVIDERS))
    provider = PROVIDERS[format](chance.choice([5000, 8000]), chance.choice([0.8, 1, 1.4]), chance.choice([0, 900]))
    reminder = [None, "message", "inside"][seed % 3]
    writes_back = reminder is None and chance.random() < 0.5
    records_usage = chance.random() < 0.8
    histories = [history(0, format=format, question=f"You are agent {n}.") for n in range(2)]
    sent = []
    for step in range(30):
        agent = int(chance.random() < 0.2)
        output = prose(chance.choice([100, 300, 600, 2200]), step)
        output = session_for().offload(output, "shell", max_bytes=chance.choice([None, 12_000]))
        histories[agent] = histories[agent] + turn(step, format=format, text=output)
        if chance.random() < 0.05:
            session_for().compact_next(f"phase {step}")
        for _ in range(2):
            session = session_for()
            view = session.prepare(with_reminder(histories[agent], reminder, step), system=prose(step // 10 * 200))
            sent.append(copy.deepcopy(view))
            try:
                usage = provider.accept(view, prose(step // 10 * 200))
            except Rejected as error:
                assert session.recover(error if step % 2 else VAGUE, view)
                continue
            if records_usage:
                session.record_usage(usage, view)
            if writes_back:
                histories[agent] = view
            break
    return sent


@pytest.mark.parametrize("seed", range(int(os.environ.get("RESULTSTORE_EXAMPLES", "9"))))
def test_a_new_session_for_each_request_sends_what_a_kept_one_sends(root, seed, monkeypatch):
    monkeypatch.setattr("resultstore.engine.transcript.BLOCK", 4)  # so that a new one takes shortcuts
    kept = Session("s", root=root, window=8000)
    expected = converse(lambda: kept, seed)
    assert "<conversation-digest" in text_of(expected)
    kept.delete()
    assert converse(lambda: Session("s", root=root, window=8000), seed) == expected


@pytest.mark.parametrize("kind", ["message", "inside"])
@pytest.mark.parametrize("format", PROVIDERS)
def test_a_reminder_that_is_not_kept_costs_no_further_compaction(tmp_path, format, kind):
    def compactions(kind):
        events, messages = [], history(0, format=format)
        for step in range(50):
            messages += turn(step, format=format)
            session = Session(str(kind), root=tmp_path, window=8000, on_event=events.append)
            view = session.prepare(with_reminder(messages, kind, step))
            PROVIDERS[format](8000).accept(view)
            assert text_of(view).count("Reminder") == bool(kind)
        return [event.kind for event in events].count("compacted")

    assert 2 <= compactions(kind) <= compactions(None) + 1


def test_an_ordinary_request_syncs_nothing_and_adds_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: pytest.fail("synced"))
    for turns in range(20):
        session = Session("s", root=tmp_path)
        session.record_usage(Chat().accept(session.prepare(history(turns, 50))))
    (state,) = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert state.stat().st_size < 1000 and state.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("is_kept", [False, True])
def test_an_ordinary_request_is_one_put(s3_root, s3_relay, is_kept):
    kept = Session("s", root=s3_root)
    for turns in range(5):
        session = kept if is_kept else Session("s", root=s3_root)
        s3_relay.reset()
        session.record_usage(Chat().accept(session.prepare(history(turns, 50))))
        reads = 1 if is_kept or not turns else 2
        assert [request.split()[0] for request in s3_relay.requests] == ["GET"] * reads + ["PUT"]


def test_workers_do_not_lose_each_others_updates(root):
    def report(agent):
        session = Session("s", root=root)
        session.prepare(history(3, question=f"You are agent {agent}."))
        session.record_usage({"prompt_tokens": 1000 + 10 * agent})

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(report, range(6)))
    for agent in range(6):
        session = Session("s", root=root)
        session.prepare(history(3, question=f"You are agent {agent}."))
        assert session.context_tokens == 1000 + 10 * agent


def refused_for(model, error, root, **options):
    def create(**request):
        raise error

    with contextlib.suppress(ValueError):
        Session("s", root=root, **options).wrap_model(create)(model=model, messages=history(20))


def test_a_learned_window_belongs_to_its_model_and_to_the_window_that_was_given(tmp_path):
    refused_for("small", ValueError("prompt is too long: 7000 tokens > 4000 maximum"), tmp_path, window=50_000)
    assert Session("s", root=tmp_path, window=50_000).window == 4000
    assert Session("s", root=tmp_path, window=50_000, model="large").window == 50_000
    assert Session("s", root=tmp_path, window=60_000).window == 60_000


@pytest.mark.parametrize(("error", "lasts"), [(VAGUE, False), (ValueError("maximum context length is 4000"), True)])
def test_only_a_guessed_window_expires(tmp_path, monkeypatch, error, lasts):
    refused_for("m", error, tmp_path, window=50_000)
    assert Session("s", root=tmp_path, window=50_000).window < 10_000
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert Session("s", root=tmp_path, window=50_000).window == (4000 if lasts else 50_000)


LONG_REPLY = ValueError(
    "This model's maximum context length is 32000 tokens. "
    "However, you requested 35000 tokens (7000 in the messages, 28000 in the completion)."
)


@pytest.mark.parametrize(
    ("fmt", "asking"),
    [
        ("chat", lambda tokens: {"max_tokens": tokens}),
        ("chat", lambda tokens: {"max_completion_tokens": tokens}),
        ("responses", lambda tokens: {"max_output_tokens": tokens}),
    ],
)
def test_a_huge_max_tokens_lowers_the_window_only_of_requests_that_have_it(tmp_path, fmt, asking):
    errors = [LONG_REPLY]

    def create(**request):
        if errors:
            raise errors.pop()
        return {}

    def window_of(request):
        request["input" if fmt == "responses" else "messages"] = history(20, format=fmt)
        Session("s", root=tmp_path, window=32_000).wrap_model(create)(model="m", **request)
        return Session("s", root=tmp_path, window=32_000).window

    requests = [asking(28_000), asking(500), {}, asking(20_000)]
    assert [window_of(request) for request in requests] == [4000, 31_500, 32_000, 12_000]


def test_a_max_tokens_that_we_were_not_shown_expires(tmp_path, monkeypatch):
    session = Session("s", root=tmp_path, window=50_000)
    session.prepare(history(20))
    assert session.recover(LONG_REPLY) and session.window == 4000
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    assert session.window == 32_000


def test_a_usage_past_the_window_does_not_hold_later_requests_back(tmp_path):
    session = Session("s", root=tmp_path, window=16_000)
    session.prepare(history(1), system=prose(3000))
    session.record_usage({"prompt_tokens": 17_000})  # with what the server's own web search has read
    assert Session("s", root=tmp_path, window=16_000).prepare(history(2), system=prose(3000)) == history(2)


def test_a_refusal_that_leaves_no_room_holds_back_only_its_conversation_and_only_for_a_while(tmp_path, monkeypatch):
    def prepare(messages):
        return Session("s", root=tmp_path, window=16_000).prepare(messages, system=prose(9000))

    session = Session("s", root=tmp_path, window=16_000)
    session.prepare(history(1), system=prose(9000))
    session.recover(ValueError("prompt is too long: 40000 tokens > 16000 maximum"))
    with pytest.raises(ContextOverflow, match="not shown"):
        prepare(history(2))
    assert prepare(history(0, question="Start again.")) == history(0, question="Start again.")

    later = time.time() + 600
    monkeypatch.setattr(time, "time", lambda: later)
    assert prepare(history(2))[-2:] == history(2)[-2:]


class Agents:
    """Conversations on one session, with a new `Session` for each request."""

    def __init__(self, root):
        self.root = root
        self.turns = {}

    def compacts(self, agent):
        self.turns[agent] = self.turns.get(agent, 10) + 10
        events = []
        session = Session("s", root=self.root, on_event=events.append)
        sent = session.prepare(history(self.turns[agent], question=f"You are {agent}."))
        session.record_usage(Chat().accept(sent))
        return any(event.kind == "compacted" for event in events)


@pytest.mark.parametrize(
    ("before", "after", "compacted"),
    [
        (["main"], ["sub", "sub", "main", "sub", "main"], ["main"]),
        (["main", "sub", "main"], ["sub", "main", "sub"], ["main"]),
        (["main", "sub"], ["main", "sub"], ["main"]),
        (["main", "sub"], ["sub", "sub", "main"], ["sub", "main"]),  # either may have asked
        (["main", *range(40)], [0, "main"], ["main"]),
    ],
)
def test_a_sub_agent_does_not_take_compact_next_from_the_main_conversation(tmp_path, before, after, compacted):
    agents = Agents(tmp_path)
    assert not any(agents.compacts(agent) for agent in before)
    Session("s", root=tmp_path).compact_next("the totals")
    assert [agent for agent in after if agents.compacts(agent)] == compacted


@pytest.mark.parametrize("began_earlier", [False, True])
@pytest.mark.parametrize("writes_back", [False, True])
def test_a_sub_agent_that_inherits_the_history_leaves_compact_next_to_its_parent(tmp_path, began_earlier, writes_back):
    def send(messages):
        events = []
        session = Session("s", root=tmp_path, on_event=events.append)
        view = session.prepare(messages)
        session.record_usage(Chat().accept(view))
        return view if writes_back else messages, [event.kind for event in events].count("compacted")

    def go_on(messages, first):
        total = 0
        for number in range(first, first + 12):
            messages, compactions = send(messages + turn(number))
            total += compactions
        return messages, total

    parent, _ = send(history(10))
    helper = [*parent, {"role": "user", "content": "You do the search."}]
    if began_earlier:
        helper, _ = go_on(send(helper)[0], 100)
    Session("s", root=tmp_path).compact_next("the totals")
    assert go_on(helper, 200)[1] == 1
    parent, compactions = go_on(parent, 300)
    assert compactions == 1
    assert "the totals" in text_of(Session("s", root=tmp_path).prepare(parent))


def test_compact_next_is_redacted_waits_for_a_history_and_happens_once(tmp_path):
    events = []

    def start():
        return Session("s", root=tmp_path, redact=lambda text: text.replace("sk-1", "[key]"), on_event=events.append)

    start().compact_next("rotate sk-1 \ud800")
    assert b"sk-1" not in Path(tmp_path, "s/records/state").read_bytes()
    start().prepare(history(0, question="You are a sub-agent."))
    assert "rotate [key]" in text_of(start().prepare(history(10)))
    start().prepare(history(20))
    assert [(event.kind, event.session_id) for event in events] == [("compacted", "s")]


def test_a_result_let_through_by_max_bytes_passes_on_another_worker(tmp_path):
    output = prose(15_000)
    assert Session("s", root=tmp_path).offload(output, "shell", max_bytes=100_000) is output
    messages = history(0) + turn(0, text=output)
    assert Session("s", root=tmp_path).prepare(messages) == messages

    Session("other", root=tmp_path).offload("tiny", "shell", max_bytes=100_000)
    assert Session("other", root=tmp_path).prepare(messages) != messages


def test_a_call_in_a_history_on_the_server_keeps_its_tool_on_another_worker(tmp_path):
    call, result = turn(0, 15_000, "responses", tool="rules")

    def send(**request):
        create = Session("s", root=tmp_path, policy=Policy(pinned_tools=["rules"])).wrap_model(
            lambda **sent: {"output": [call], "sent": sent["input"]}
        )
        return create(model="m", **request)["sent"]

    send(input=WRITERS["responses"].user("Load the rules."))
    assert send(input=[result], previous_response_id="r1") == [result]


def test_a_session_that_holds_only_its_state_is_listed_checked_and_collected(root):
    Session("Ann's chat", root=root).prepare(history(2))
    assert [(session.id, session.records) for session in list_sessions(root)] == [("Ann's chat", 0)]
    assert verify(root) == []
    Session("Ann's chat", root=root).delete()
    assert list_sessions(root) == [] == gc(root).removed


def test_a_damaged_state_is_reported_and_learned_again(tmp_path):
    Session("s", root=tmp_path).prepare(history(2))
    Path(tmp_path, "s/records/state").write_bytes(b"torn")
    assert len(verify(tmp_path)) == 1
    assert Session("s", root=tmp_path).prepare(history(3)) == history(3)
    assert verify(tmp_path) == []
