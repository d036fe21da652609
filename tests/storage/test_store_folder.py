"""What only a folder has: modes, links, disks and locks."""

import os
import shutil
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from resultstore.errors import CorruptData, InvalidInput, StorageError
from resultstore.storage import Store, gc, list_sessions, verify
from resultstore.storage.folder import Folder
from resultstore.storage.scratch import is_held
from tests.storage.tools import LOG, age, fill, run, start

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX")
DAY = 86_400


@pytest.fixture
def root(tmp_path):
    return tmp_path / "parent" / "root"


def ids(sessions):
    return [session.id for session in sessions]


def test_roots(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.chdir(tmp_path)
    assert Store(None, "s").root == os.environ["RESULTSTORE_ROOT"]
    assert Store("~/x", "s").root == str(tmp_path / "home" / "x")
    assert Store(Path("x"), "s").root == str(tmp_path / "x")
    monkeypatch.setenv("RESULTSTORE_ROOT", "")
    assert Path(Store(None, "s").root).is_relative_to(tmp_path / "home")
    assert list(tmp_path.iterdir()) == []
    for bad in ("ftp://host/x", Path("s3://bucket/x"), "a\0b", 5):
        with pytest.raises(InvalidInput):
            Store(bad, "s")
    with pytest.raises(InvalidInput):
        Store(tmp_path, 5)


def test_obstore_is_only_needed_for_a_url(root):
    code = """
        sys.modules["obstore"] = None
        Store(root, "s").put(b"x", "text", "t")
        try:
            Store("s3://test/x", "s")
        except StorageError as error:
            print(error)
    """
    assert 'pip install ".[cloud]"' in run(code, root)


@pytest.mark.parametrize("umask", [0, 0o022, 0o277])
def test_everything_is_private(root, umask):
    before = os.umask(umask)
    try:
        fill(root, "s")
        with Store(root, "s").spool():
            paths = [root.parent, *root.parent.rglob("*")]
            modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in paths}
    finally:
        os.umask(before)
    assert modes == {(True, 0o700), (False, 0o600)}


@pytest.mark.parametrize("data", [LOG, LOG * 4], ids=["small", "large"])
def test_a_file_and_its_name_are_synced(root, monkeypatch, data):
    synced, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (synced.add(os.fstat(fd).st_ino), fsync(fd)))
    Store(root, "s").put(data, "text", "t")
    assert {path.stat().st_ino for path in [root.parent, *root.parent.rglob("*")]} <= synced


@pytest.mark.parametrize("linked", ["", "tool-results", "index", "records"])
def test_a_linked_folder_is_never_followed(root, tmp_path, linked):
    fill(root, "s")
    handle = Store(root, "s").put(LOG, "text", "t")[0].handle
    (root / "s" / linked).rename(outside := tmp_path / "outside")
    (root / "s" / linked).symlink_to(outside)
    before = sorted(outside.rglob("*"))
    store = Store(root, "s")
    store.touch()
    for use in (lambda it: it.open(handle).read(), lambda it: it.put(b"new", "text", "t")):
        with pytest.raises(StorageError, match="symbolic link"):
            use(store)
    del store
    gc(root, older_than=0)
    assert sorted(outside.rglob("*")) == before


def test_a_linked_file_is_neither_read_nor_written(root, tmp_path):
    store = Store(root, "s")
    blob = store.put(LOG, "text", "t")[0]
    os.rename(blob.path, outside := tmp_path / "outside")
    os.symlink(outside, blob.path)
    with pytest.raises(CorruptData):
        blob.read()
    outside.write_bytes(b"not ours")
    assert store.put(LOG, "text", "t")[0].read() == LOG
    assert outside.read_bytes() == b"not ours"


def test_the_root_itself_may_be_a_link(root, tmp_path):
    root.mkdir(parents=True)
    (link := tmp_path / "link").symlink_to(root)
    fill(link, "s")
    assert ids(gc(link, older_than=0).removed) == ["s"]
    assert list(root.iterdir()) == []


def test_a_root_that_is_a_file(tmp_path):
    (tmp_path / "file").touch()
    store = Store(tmp_path / "file", "s")
    assert store.record_names() == []
    for use in (store.spool, lambda: store.put(b"x", "text", "t")):
        with pytest.raises(StorageError, match="Not a directory"):
            use()


FAILING_WRITES = """
    big = "x" * 3_000_000
    notes = [Note("user", big)]
    writes = [
        lambda: store.put(big.encode(), "text", "t"),
        lambda: store.put(big[:900_000].encode(), "text", "t"),
        lambda: store.archive(notes),
        lambda: store.create_record("big", big.encode()),
    ]
    store = Store(root, "s")
    kept = store.put(b"kept", "text", "t")[0].handle
    store = Store(root, "s")
    fail()
    store.touch()
    for write in writes:
        try:
            write()
        except StorageError as error:
            print(str(error).rpartition(": ")[2])
    assert (store.sources(), store.record_names(), notes[0].handle) == ([kept], [], "")
    assert store.put(b"kept", "text", "t")[0].read() == b"kept"
    recover()
    for write in writes:
        write()
    assert verify(root) == [] and gc(root).temp_files == 0
"""


def test_a_write_that_stops_halfway(root):
    code = """
    from resource import RLIMIT_FSIZE, getrlimit, setrlimit
    limits = getrlimit(RLIMIT_FSIZE)
    fail = lambda: setrlimit(RLIMIT_FSIZE, (100_000, limits[1]))
    recover = lambda: setrlimit(RLIMIT_FSIZE, limits)
    """
    assert run(code + FAILING_WRITES, root).splitlines() == ["File too large"] * 4


@pytest.mark.parametrize(
    ("option", "cause"), [("size=256k", "No space left on device"), ("ro", "Read-only file system")]
)
def test_a_full_or_read_only_disk(tmp_path, option, cause):
    private = ["unshare", "--map-root-user", "--mount"]
    mount = ["mount", "-t", "tmpfs", "tmpfs", str(tmp_path)]
    if not shutil.which("unshare") or subprocess.run([*private, *mount], capture_output=True).returncode:
        pytest.skip("cannot mount a private disk")
    code = f"""
    from subprocess import check_call
    check_call({mount})
    fail = lambda: check_call(["mount", "-o", "remount,{option}", root])
    recover = lambda: check_call(["mount", "-o", "remount,rw,size=64m", root])
    """
    assert run(code + FAILING_WRITES, tmp_path, prefix=private).splitlines() == [cause] * 4


def test_a_killed_writer_leaves_only_what_gc_sweeps(root):
    code = """
        store = Store(root, "s")
        for n in range(10**6):
            print(store.put(b"%d\\n" % (os.getpid() * 10**6 + n) * 9000, "text", "t")[0].handle, flush=True)
    """
    given = []
    for count in range(1, 6):
        with start(code, root) as worker:
            given += [worker.stdout.readline().strip() for _ in range(count)]
            worker.kill()
    assert [Store(root, "s").open(handle).lines for handle in given] == [9000] * 15
    assert gc(root).temp_files >= 5
    assert verify(root) == list(root.rglob("*.tmp")) == []


def test_gc_by_age_and_by_size(root):
    for name, days in [("b", 40), ("a", 20), ("d", 10), ("c", 5), ("now", 0)]:
        fill(root, name)
        age(root / name, days * DAY)
    size = list_sessions(root)[-1].size
    assert size == sum(path.stat().st_size for path in (root / "b").rglob("*") if path.is_file())
    assert gc(root).removed == verify(root) == []
    planned = gc(root, older_than=30 * DAY, dry_run=True)
    assert (ids(planned.removed), planned.freed) == (["b"], size)
    assert gc(root, older_than=30 * DAY) == planned
    assert ids(gc(root, max_size=int(2.5 * size)).removed) == ["a", "d"]
    done = gc(root, max_size=0)
    assert (ids(done.removed), ids(done.spared)) == (["c"], ["now"])
    assert os.listdir(root) == ["now"]
    with pytest.raises(InvalidInput):
        gc(root, older_than=-1)
    with pytest.raises(InvalidInput):
        verify(root, "b")


def test_a_use_makes_a_session_recent(root):
    fill(root, "s")
    age(root, 40 * DAY)
    Store(root, "s").touch()
    assert gc(root, older_than=DAY, max_size=0).removed == []


def test_gc_spares_an_open_session_until_its_process_dies(root):
    fill(root, "s")
    with start("store = Store(root, 's'); store.touch(); print(flush=True); input()", root) as worker:
        worker.stdout.readline()
        age(root, 40 * DAY)
        assert ids(gc(root, older_than=0, max_size=0).spared) == ["s"]
        worker.kill()
    assert ids(gc(root, older_than=DAY).removed) == ["s"]
    assert os.listdir(root) == []


def test_many_open_sessions_need_few_descriptors(root):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
        stores = [Store(root, str(n)) for n in range(100)]
        assert all(store.create_record("a", b"") for store in stores)
        del stores[:30], stores[-30:]
        done = gc(root, older_than=0)
        assert sorted(s.id for s in done.spared) == [store.session_id for store in stores]
        print(len(done.removed))
    """
    assert run(code, root) == "60\n"


def test_gc_tells_a_slow_stream_from_an_abandoned_one(root):
    code = "spool = Store(root, 'dead').spool(); open(spool.path, 'ab', 0).write(b'12345'); os._exit(0)"
    run(code, root)
    with Store(root, "slow").spool() as spool:
        age(root, 40 * DAY)
        planned = gc(root, older_than=0, dry_run=True)
        assert (planned.temp_files, planned.freed) == (1, 5)
        assert gc(root, older_than=0) == planned
        assert os.listdir(root) == ["slow"]
        assert spool.finish("text", "t").size == 0


def test_gc_leaves_what_is_not_a_session(root, tmp_path):
    fill(tmp_path / "elsewhere", "real")
    for name in ("file", "project/tool-results/r_aaaaaaaa.txt", "project/records/a.record", "project/x.tmp"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "empty").mkdir()
    (root / "link").symlink_to(tmp_path / "elsewhere" / "real")
    before = sorted(tmp_path.rglob("*"))
    age(tmp_path, 40 * DAY)
    assert gc(root, older_than=0, max_size=0).freed == 0
    Store(root, "empty").delete()
    assert sorted(tmp_path.rglob("*")) == before


def test_an_archive_that_waits_goes_before_later_results(tmp_path):
    Store(tmp_path, "s").put(b"first", "text", "tool")
    folder, order = Folder(str(tmp_path), "s"), []

    def take_turn(name, alone):
        with folder.giving_handles(alone=alone):
            order.append(name)

    with ThreadPoolExecutor(2) as pool, folder.giving_handles(alone=False):
        pool.submit(take_turn, "archive", True)
        while not is_held(folder.path("index")):
            time.sleep(0.01)
        wait([pool.submit(take_turn, "result", False)], timeout=0.2)
    assert order == ["archive", "result"]
