"""What a folder and an object store must both do."""

import base64
import hashlib
import itertools
import os
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from resultstore.errors import CorruptData, InvalidInput, StorageError, UnknownHandle
from resultstore.history import Note
from resultstore.storage import Store, decode, encode, gc, list_sessions, verify
from resultstore.storage.folder import Folder
from tests.storage.tools import LOG, Files, fill, run, start

DAMAGE = ["truncated", "emptied", "changed early", "changed late", "deleted"]
TWINS = b"twin 31908", b"twin 378701"  # their SHA-256 hashes start with the same 40 bits


def spooled(store, data, form="text"):
    with store.spool() as spool:
        with open(spool.path, "ab") as file:
            file.write(data)
        return spool.finish(form, "bash")


def archived(store, data):
    store.archive(notes := [Note("result", decode(data))])
    return store.open(notes[0].handle)


def put(store, data):
    return store.put(data, "text", "bash")[0]


@pytest.mark.parametrize(
    ("data", "form", "ending"),
    [
        (b"", "text", "txt"),
        (LOG, "text", "txt"),
        (LOG * 15, "text", "txt"),
        (encode("\ud83d\ude00 \U0001f600 \udc80\r\n"), "text", "txt"),
        (b'{"a": 1}', "json", "json"),
        (bytes(range(256)) * 512, "bytes", "bin"),
    ],
    ids=["empty", "log", "large", "surrogates", "json", "binary"],
)
def test_a_result_is_a_plain_file_that_any_worker_reads(root, data, form, ending):
    blob, new = Store(root, "s").put(data, form, "tool \udc80")
    assert new
    assert Files(root).get(f"s/tool-results/{blob.handle}.{ending}") == data
    assert blob.path == (None if root.startswith("s3:") else f"{root}/s/tool-results/{blob.handle}.{ending}")
    other = Store(root, "s")
    again = other.open(blob.handle)
    assert (again.read(), again.size, again.form, again.label) == (data, len(data), form, "tool \udc80")
    assert b"".join(again.chunks(3)) == data[3:]
    assert other.put(data, form, "other")[1] is False
    assert other.sources() == [blob.handle]


@pytest.mark.parametrize("way", [put, spooled, archived])
def test_a_handle_comes_from_the_content(root, way):
    expected = "r_" + base64.b32encode(hashlib.sha256(LOG).digest())[:8].decode().lower()
    blob = way(Store(root, "s"), LOG)
    assert (blob.handle, blob.lines, blob.read()) == (expected, 20_000, LOG)


def test_bytes_do_not_turn_into_the_text_that_they_spell(root):
    store = Store(root, "s")
    handles = [store.put(b"same", form, "t")[0].handle for form in ("text", "bytes")]
    assert [store.open(handle).form for handle in handles] == ["text", "bytes"]


@pytest.mark.parametrize(("first", "second"), list(itertools.product([put, spooled, archived], repeat=2)))
def test_a_collision_gets_a_longer_handle(root, first, second):
    short, long = first(Store(root, "s"), TWINS[0]).handle, second(Store(root, "s"), TWINS[1]).handle
    assert len(short) == 10 < len(long) and long.startswith(short)
    store = Store(root, "s")
    for way in (put, archived):
        assert (way(store, TWINS[1]).handle, way(store, TWINS[0]).handle) == (long, short)
    assert (store.open(short).read(), store.open(long).read()) == TWINS


@pytest.mark.parametrize(("first", "second"), list(itertools.product([put, archived], repeat=2)))
def test_a_collision_at_the_same_moment_in_a_folder(tmp_path, monkeypatch, first, second):
    """Each writer has chosen its handle, and gives the other the time to choose too."""
    both_chose = threading.Barrier(2, timeout=0.3)
    write = Folder.write

    def write_late(folder, key, *args, **options):
        if key.startswith(("tool-results", "archives")):
            with suppress(threading.BrokenBarrierError):
                both_chose.wait()
        return write(folder, key, *args, **options)

    monkeypatch.setattr(Folder, "write", write_late)
    with ThreadPoolExecutor(2) as pool:
        blobs = list(pool.map(lambda way, twin: way(Store(tmp_path, "s"), twin), (first, second), TWINS))
    assert tuple(Store(tmp_path, "s").open(blob.handle).read() for blob in blobs) == TWINS


def test_a_collision_inside_one_archive(root):
    store, notes = Store(root, "s"), [Note("user", decode(twin)) for twin in TWINS]
    store.archive(notes)
    assert tuple(store.open(note.handle).read() for note in notes) == TWINS


def test_a_collision_with_a_result_that_lost_its_index(root):
    store = Store(root, "s")
    short = put(store, TWINS[0]).handle
    Files(root).damage(f"s/index/{short}", "deleted")
    assert put(store, TWINS[1]).handle != short
    assert store.open(short).read() == TWINS[0]


def test_an_archive_is_one_file_with_the_same_notes(root):
    reader = Store(root, "s")
    assert reader.sources() == []
    notes = [
        Note("user", "lone \ud800"),
        Note("call", "{}", 1, "ba\udc80sh", (1, 0)),
        Note("result", decode(LOG), 2, "bash", (1, 0), failed=True),
        *[Note("assistant", f"note {n}", n) for n in range(1500)],  # a table longer than the first fetch
        Note("assistant", ""),
    ]
    name = Store(root, "s").archive(notes)
    assert Store(root, "s").archive(notes) == name
    assert Files(root).keys() == [f"s/archives/{name}", "s/records/resultstore-format-1"]
    log = reader.open(notes[2].handle)
    assert log.read(log.line_offset(9000), log.line_offset(9001)) == b"line 9000 of the log\n"
    assert reader.open(notes[-1].handle).read() == b""
    assert reader.read_archive(name) == notes
    assert reader.sources() == [name]
    blobs = reader.blobs(name)
    assert [(blob.handle, decode(blob.read())) for blob in blobs] == [(note.handle, note.text) for note in notes]
    assert [(blob.label, blob.path) for blob in blobs[:3:2]] == [("user", None), ("result bash", None)]


def test_the_first_record_wins(root):
    store, other = Store(root, "s"), Store(root, "s")
    large = LOG * 15
    assert [store.create_record("b-2", large), other.create_record("b-2", large + b"!")] == [True, False]
    assert other.create_record("a", b"")
    assert store.record_names() == ["a", "b-2"]
    assert [other.read_record("b-2"), store.read_record("a")] == [large, b""]
    with pytest.raises(InvalidInput):
        store.create_record("../x", b"")
    with pytest.raises(InvalidInput):
        store.read_archive("../x")


def test_a_handle_stays_in_its_session(root):
    handle = put(Store(root, "s"), b"secret").handle
    for asked in (handle, f"../s/index/{handle}", "", "r_", handle + "\n", "r_\ud800", None):
        with pytest.raises(UnknownHandle):
            Store(root, "s2").open(asked)


def test_any_string_is_an_id_of_its_own(root):
    ids = ["", ".", "..", "../x", "a/b", "a", "A", "a.", "a ", "\xe9", "e\u0301", "\ud83d\ude00", "\U0001f600"]
    ids += ["con", "nul.txt", "x" * 5000, "x" * 5001, "a\0", "a\n", "demo-1"]
    for each in ids:
        Store(root, each).create_record("id", encode(each))
    sessions = {session.id: session.folder for session in list_sessions(root)}
    assert sorted(sessions) == sorted(ids)
    assert len({folder.casefold() for folder in sessions.values()}) == len(ids)
    assert (sessions["demo-1"], sessions["con"][0]) == ("demo-1", "_")
    assert Store(root, sessions["A"]).record_names() == []
    assert [decode(Store(root, each).read_record("id")) for each in ids] == ids


def test_a_session_that_stores_nothing_leaves_nothing(root):
    store = Store(root, "s")
    store.touch()
    assert store.record_names() == store.sources() == []
    store.delete()
    assert not os.path.exists(root)
    with pytest.raises(KeyError), store.spool() as spool:
        raise KeyError
    assert not os.path.exists(os.path.dirname(spool.path))
    assert Files(root).keys() == []


def test_a_stream_is_stored_and_read_in_bounded_memory(root):
    store = Store(root, "s")
    store.record_names()
    tracemalloc.start()
    try:
        with store.spool() as spool:
            with open(spool.path, "ab") as file:
                file.writelines(itertools.repeat(LOG, 50))
            blob = spool.finish("text", "bash")
        assert sum(map(len, blob.chunks())) == 50 * len(LOG)
        assert tracemalloc.get_traced_memory()[1] < blob.size / 3
    finally:
        tracemalloc.stop()
    assert blob.lines == 1_000_000
    assert not os.path.exists(spool.path)


@pytest.mark.parametrize("how", [*DAMAGE, "grown"])
@pytest.mark.parametrize("way", [put, spooled])
def test_a_damaged_result_is_refused_until_it_is_stored_again(root, how, way):
    store, files = Store(root, "s"), Files(root)
    handle = put(store, LOG).handle
    files.damage(key := files.only("s/tool-results"), how)
    with pytest.raises(CorruptData):
        store.open(handle).read()
    with pytest.raises(CorruptData):
        store.open(handle).line_offset(2 if how == "changed early" else 20_000)
    assert [key.removeprefix("s/") in problem.message for problem in verify(root)] == [True]
    assert way(store, LOG).handle == handle
    assert files.get(key) == LOG
    assert verify(root) == []


@pytest.mark.parametrize("how", DAMAGE)
def test_a_result_outlives_its_index(root, how):
    store, files = Store(root, "s"), Files(root)
    handle = put(store, LOG).handle
    files.damage(files.only("s/index"), how)
    assert store.open(handle).read() == LOG
    files.damage(files.only("s/tool-results"), "changed late")
    with pytest.raises(CorruptData):
        store.open(handle)
    put(store, LOG)
    assert (store.open(handle).label, store.open(handle).read()) == ("bash", LOG)


@pytest.mark.parametrize("how", DAMAGE)
def test_a_damaged_archive_is_refused_until_it_is_stored_again(root, how):
    notes, others = [Note("user", "first"), Note("user", "second")], [Note("user", "elsewhere")]
    name = Store(root, "s").archive(notes)
    Files(root).damage(f"s/archives/{name}", how)
    store = Store(root, "s")
    with pytest.raises(CorruptData):
        store.read_archive(name)
    with pytest.raises(UnknownHandle if how == "deleted" else CorruptData):
        store.open(notes[1].handle).read()
    assert len(verify(root)) == (how != "deleted")
    store.archive(others)
    assert store.open(others[0].handle).read() == b"elsewhere"
    assert store.archive(notes) == name
    assert store.open(notes[1].handle).read() == b"second"


@pytest.mark.parametrize("how", [*DAMAGE, "grown"])
def test_a_damaged_record_is_refused(root, how):
    fill(root, "s")
    Files(root).damage("s/records/c-1.record", how)
    with pytest.raises(CorruptData):
        Store(root, "s").read_record("c-1")
    assert len(verify(root, "s")) == (how != "deleted")


def test_one_record_cannot_pass_for_another(root):
    fill(root, "s")
    Files(root).put("s/records/c-2.record", Files(root).get("s/records/c-1.record"))
    with pytest.raises(CorruptData):
        Store(root, "s").read_record("c-2")


def test_a_damaged_marker_costs_only_the_listed_id(root):
    fill(root, "Some One")
    (before,) = list_sessions(root)
    Files(root).damage(f"{before.folder}/records/resultstore-format-1", "changed late")
    assert [session.id for session in list_sessions(root)] == [before.folder]
    assert [problem.session for problem in verify(root)] == [before.folder]
    assert Store(root, "Some One").read_record("c-1") == b"a decision"


def test_a_store_goes_on_after_its_session_was_removed(root):
    store, notes = Store(root, "s"), [Note("user", "hello")]
    handle, name = put(store, LOG).handle, store.archive(notes)
    Store(root, "s").delete()
    assert Files(root).keys() == []
    assert store.put(LOG, "text", "bash")[1]
    with pytest.raises(UnknownHandle):
        store.open(notes[0].handle)
    assert store.archive(notes) == name
    assert Store(root, "s").open(handle).read() == LOG
    assert [session.id for session in list_sessions(root)] == ["s"]


def test_delete_removes_nothing_else(root):
    files = Files(root)
    foreign = ["s/notes.txt", "s/records/2024.csv", "s/tool-results/toolu_1.txt", "s2/records/x", "top.txt"]
    for key in foreign:
        files.put(key, b"mine")
    fill(root, "s-1")
    before = files.keys()
    fill(root, "s")
    assert [(session.results, session.archives, session.records) for session in list_sessions(root)] == [(1, 1, 1)] * 2
    Store(root, "s").delete()
    Store(root, "s2").delete()
    assert files.keys() == before


def test_a_newer_format_is_refused_and_left_alone(root, monkeypatch):
    monkeypatch.setattr("resultstore.storage.upkeep.LIVE_SECONDS", 0)
    fill(root, "s")
    files = Files(root)
    files.put("s/records/resultstore-format-2", b"")
    before = files.keys()
    for use in (
        Store.record_names,
        Store.sources,
        Store.delete,
        lambda store: store.open("r_aaaaaaaa"),
        lambda store: store.read_record("c-1"),
        lambda store: store.create_record("c-2", b""),
        lambda store: store.archive([]),
        lambda store: put(store, b"x"),
    ):
        with pytest.raises(StorageError, match=r"format 2.*upgrade"):
            use(Store(root, "s"))
    assert [session.format for session in gc(root, older_than=0).spared] == [2]
    assert "upgrade" in verify(root)[0].message
    assert files.keys() == before


def test_racing_processes_agree(root):
    code = """
        store, me = Store(root, "s"), sys.argv[2].encode()
        print(flush=True), input()
        for n in range(10):
            blob, new = store.put(b"shared %d" % n, "text", "t")
            store.archive(notes := [Note("user", f"note {n}")])
            won = store.create_record(f"c-{n}", me)
            assert won == (store.read_record(f"c-{n}") == me)
            print(blob.handle, notes[0].handle, int(won), int(new))
        twin = sys.argv[3].encode()
        assert store.open(store.put(twin, "text", "t")[0].handle).read() == twin
    """
    workers = [start(code, root, n, decode(TWINS[n % 2])) for n in range(8)]
    for worker in workers:
        worker.stdout.readline()
    for worker in workers:
        print(file=worker.stdin, flush=True)
    outputs = [[line.split() for line in worker.communicate(timeout=60)[0].splitlines()] for worker in workers]
    assert [worker.returncode for worker in workers] == [0] * 8
    for step in zip(*outputs, strict=True):
        assert len({(row[0], row[1]) for row in step}) == 1
        assert sum(int(row[2]) for row in step) == sum(int(row[3]) for row in step) == 1
    assert verify(root) == []


def test_threads_share_a_store(root):
    store = Store(root, "s")

    def work(n):
        data = b"text %d" % (n % 8)
        assert put(store, data).read() == archived(store, data).read() == data
        return store.create_record("once", data)

    with ThreadPoolExecutor(64) as pool:
        assert sum(pool.map(work, range(64))) == 1
    assert len(store.sources()) == 16


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_works_or_is_told_why_not(root):
    code = """
        import signal
        store = Store(root, "s")
        store.create_record("before", b"")
        if not os.fork():
            signal.alarm(20)
            try:
                print(store.create_record("child", b""))
            except StorageError as error:
                print(error)
            sys.exit()
        assert os.wait()[1] == 0
        print(len(gc(root, older_than=0).removed))
    """
    child, removed = run(code, root).splitlines()
    assert ("spawn" if root.startswith("s3:") else "True") in child
    assert removed == "0"
