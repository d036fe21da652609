"""Preparing requests over a store that is shared, slow to reach, failing or damaged."""

import gc
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from resultstore import ContextOverflow, Session
from resultstore.engine import prefix, transcript
from resultstore.engine import view as view_module
from resultstore.errors import StorageError
from resultstore.storage import Store
from resultstore.storage.folder import Folder
from tests.support.conversations import history, prose, text_of, turn
from tests.support.providers import Chat


def fail(monkeypatch, *calls):
    def refuse(*_, **__):
        raise StorageError("the disk is full")

    for call in calls:
        monkeypatch.setattr(Folder, call, refuse)


def spy(monkeypatch, owner, *names):
    seen = []
    for name in names:

        def wrapper(*args, name=name, original=getattr(owner, name), **kwargs):  # noqa: B008
            seen.append(name)
            return original(*args, **kwargs)

        monkeypatch.setattr(owner, name, wrapper)
    return seen


def compact_repeatedly(start, times, write_back=False):
    messages = [{"role": "user", "content": "Never touch prod-db-7."}, *history(0)]
    for n in range(4 * times):
        messages += turn(n)
        if n % 4 == 3:
            view = start().compact(messages)
            messages = view if write_back else messages
    return messages + turn(100) + turn(101) + turn(102)


@pytest.mark.parametrize("calls", [["write"], ["write", "read", "names"]])
def test_a_failing_store_means_a_warning_then_an_error_then_recovery(start, events, monkeypatch, calls):
    session, messages = start(compact_at=4000), history(1, 2500)
    with monkeypatch.context() as patch:
        fail(patch, *calls)
        assert session.prepare(messages) == messages
        assert events.of("store_failed")
        with pytest.raises(ContextOverflow, match=r"store has failed.*disk is full"):
            for n in range(1, 30):
                messages += turn(n)
                assert session.prepare(messages) == messages
    assert n > 12
    Chat(8000).accept(view := session.prepare(messages))
    assert start(compact_at=4000).prepare(messages) == view


def test_a_result_that_stayed_inline_does_not_move_when_the_store_is_back(start, monkeypatch):
    session, messages = start(), history(1, 2500)
    with monkeypatch.context() as patch:
        fail(patch, "write")
        session.prepare(messages)
    assert session.prepare(messages + turn(1)) == messages + turn(1)


def test_a_compaction_outlasts_an_outage(start, events, monkeypatch):
    session, messages = start(), history(30)
    view = session.prepare(messages)
    fail(monkeypatch, "write", "read", "names")
    assert session.prepare(messages + turn(30)) == view + turn(30)
    assert len(events.of("store_failed")) == 1


@pytest.mark.parametrize("folder", ["records", "archives"])
@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(path.read_bytes()[:-9]), lambda path: path.unlink()])
@pytest.mark.parametrize("write_back", [False, True])
def test_a_damaged_store_is_worked_around(start, root, events, folder, damage, write_back):
    messages = compact_repeatedly(start, 7, write_back)
    for path in list(root.glob(f"*/{folder}/[0-9a]*")):
        damage(path)
    Chat(8000).accept(view := start().compact(messages))
    assert "Never touch prod-db-7." in text_of(view) and len(view) < 8
    assert start().prepare(messages) == view
    assert folder == "records" or events.of("record_damaged")


def test_a_damaged_record_is_replaced_on_the_same_history(start, root, events):
    start().prepare(history(30))
    next(root.rglob("*.record")).write_bytes(b"")
    Chat(8000).accept(view := start().prepare(history(30)))
    assert start().prepare(history(30)) == view
    assert (len(events.of("record_damaged")), len(events.of("compacted"))) == (1, 2)


def test_a_damaged_result_does_not_stop_a_compaction(start, root, events):
    messages = history(0) + turn(0, text=start().offload(prose(5000))) + history(30)[3:]
    for path in [*root.glob("*/tool-results/*"), *root.glob("*/index/*")]:
        path.write_bytes(b"changed")
    Chat(8000).accept(start().prepare(messages))
    assert not events.of("store_failed")


@pytest.mark.parametrize("same_object", [False, True])
def test_of_two_workers_that_compact_at_once_one_wins(start, root, events, monkeypatch, same_object):
    barrier, create = threading.Barrier(2, timeout=30), Store.create_record

    def create_together(*args):
        barrier.wait()
        return create(*args)

    monkeypatch.setattr(Store, "create_record", create_together)
    workers = [start()] * 2 if same_object else [start(), start()]
    with ThreadPoolExecutor(2) as pool:
        views = list(pool.map(lambda worker, focus: worker.compact(history(30), focus), workers, ["left", "right"]))
    assert views[0] == views[1] == start().prepare(history(30))
    assert len(list(root.rglob("*.record"))) == len(events.of("compacted")) == 1


def test_many_threads_on_one_session(start):
    session = start(3000)

    def converse(name):
        messages = history(0, question=f"You are agent {name}.")
        for n in range(20):
            messages += turn(n, text=prose(900 if n % 7 == 0 else 250, f"{name}.{n}"))
            Chat(3000).accept(view := session.prepare(messages))
            assert text_of(view).count("You are agent") == text_of(view).count(f"You are agent {name}.") == 1
        return view == start(3000).prepare(messages)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(converse, range(6)))


@pytest.mark.parametrize("write_back", [False, True])
def test_an_ordinary_request_makes_one_round_trip_and_reads_only_what_is_new(start, monkeypatch, write_back):
    session, messages = start(), history(30) + turn(30, 5000)
    for _ in range(2):
        view = session.prepare(messages)
        messages = view if write_back else messages
    trips = spy(monkeypatch, Folder, "write", "read", "names", "files", "delete")
    read, rendered = spy(monkeypatch, transcript, "read_message"), spy(monkeypatch, view_module, "plain", "edited")
    session.prepare(messages + turn(31, 20))
    assert trips == ["names"]
    assert (read, rendered) == (["read_message"] * 2, [])


def test_agents_that_take_turns_each_have_their_tools_counted_once(start, monkeypatch):
    counted, tool_tokens = [], prefix.tool_tokens
    monkeypatch.setattr(prefix, "tool_tokens", lambda *given: counted.append(1) or tool_tokens(*given))
    session = start()
    for turns in range(4):
        for agent in ("planner", "coder"):
            session.prepare(history(turns, question=agent), tools=[{"name": agent}])
    assert len(counted) == 2


def test_a_restart_writes_nothing(start, monkeypatch):
    messages = history(30)
    start().prepare(messages)
    view = start().prepare(messages := messages + turn(30, 5000))
    trips = spy(monkeypatch, Folder, "write", "read", "names")
    assert start().prepare(messages) == view
    assert trips == ["names", "read", "read"]


@pytest.mark.parametrize("write_back", [False, True])
def test_redact_runs_before_anything_is_stored_or_summarised(start, root, events, write_back):
    prompts, secret, file = [], "sk-live-4417", prose(900)
    session = start(
        redact=lambda text: text.replace(secret, "[key]"), summarizer=lambda p: prompts.append(p) or "Done."
    )
    messages = history(0, question=f"My key is {secret}.")
    for n in range(40):
        messages += turn(
            n, text=f"{n}: {secret}\n{prose(3000, n) if n % 9 == 8 else file if n < 12 else prose(300, n)}"
        )
        messages[-2]["content"] = f"Trying {secret}."
        view = session.compact(messages, f"Rotate {secret}.") if n == 30 else session.prepare(messages)
        messages = view if write_back else messages
    session.prepare([*messages, {"role": "user", "content": f"{secret}\n{prose(9000)}"}])
    stored = b"".join(path.read_bytes() for path in root.rglob("*") if path.is_file())
    assert b"[key]" in stored and secret.encode() not in stored
    assert prompts and secret not in "".join(prompts) and secret not in repr(events)


def test_a_result_is_stored_again_once_another_worker_has_deleted_the_session(start):
    session, output = start(), prose(5000)
    messages = history(1) + turn(1, text=output) + turn(2)
    session.prepare(messages)
    start().delete()
    handle = re.search(r"r_[a-z0-9]{8}", text_of(session.prepare(messages + turn(3))))[0]
    assert session.get(handle) == output


def test_a_deleted_session_starts_again(start):
    session = start()
    view = session.prepare(history(30))
    session.delete()
    assert session.prepare(history(30)) == view
    assert "output 0" in session.call_tool("search_history", {"query": "output 0"})


def test_a_session_that_is_dropped_frees_its_view_without_the_collector(start):
    session = start()
    session.prepare(history(2))
    engine = weakref.ref(session._engine)
    gc.disable()
    try:
        del session
        assert engine() is None
    finally:
        gc.enable()


def test_a_kept_session_and_new_ones_agree_as_the_far_past_grows(tmp_path, monkeypatch):
    for name, value in {"_NEAR_ARCHIVES": 2, "_NEAR_MESSAGES": 30, "_FAR_PAST_STEP": 2}.items():
        monkeypatch.setattr(f"resultstore.compaction.archiver.{name}", value)

    def views(session_for):
        messages, sent = history(0), []
        for phase in range(9):
            messages.append({"role": "user", "content": f"Never touch order {7000 + phase}."})
            messages += [message for number in range(6) for message in turn(6 * phase + number)]
            sent.append(session_for().compact(messages))
        return sent

    kept = Session("kept", root=tmp_path)
    sent = views(lambda: kept)
    assert views(lambda: Session("new", root=tmp_path)) == sent
    far_pasts = [re.findall(r"^Left out all through 1-(\d+):", text_of(view), re.MULTILINE) for view in sent]
    assert far_pasts[4:] == [[], ["27"], ["27"], ["53"], ["53"]]
    assert all(f"order {7000 + phase}" in text_of(sent[-1]) for phase in range(9))
