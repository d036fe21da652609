import asyncio
import errno
import io
import itertools
import json
import os
import re
import tracemalloc

import pytest

from resultstore.errors import InvalidInput, LimitExceeded, StorageError
from resultstore.offloading import streams, stub_handle
from resultstore.storage import Store, folder

CHUNKS = [f"chunk {n} é\n" * 5000 for n in range(50)]


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Runs a wrapped generator tool that yields the given chunks."""

    def tool(chunks):
        yield from chunks

    async def atool(chunks):
        for chunk in chunks:
            yield chunk

    if request.param == "sync":
        return lambda rig, chunks: rig.wrap(tool)(chunks)
    return lambda rig, chunks: asyncio.run(rig.wrap(atool)(chunks))


def then_fail(chunks):
    yield from chunks
    raise OSError("the tool's own")


def test_a_short_stream_is_joined(rig, run):
    assert run(rig, []) == ""
    assert run(rig, ["a", "\ud83d", "\ude00"]) == "a\ud83d\ude00"
    assert run(rig, [b"a", bytearray(b"\xff")]) == b"a\xff"
    assert [json.loads(line) for line in run(rig, [{"a": 1}, [2]]).splitlines()] == [{"a": 1}, [2]]
    assert not rig.root.exists()


@pytest.mark.parametrize("count", [1, 50])
def test_a_long_stream_gets_the_stub_of_its_joined_text(rig, run, count):
    stub = run(rig, CHUNKS[:count])
    assert rig.original(stub) == "".join(CHUNKS[:count]).encode()
    assert rig.kinds() == ["offloaded"] and not rig.temporary_files()
    assert stub == rig.offload("".join(CHUNKS[:count]))


@pytest.mark.parametrize("chunk", ["a line\n" * 10_000, "x" * 70_000], ids=["lines", "one line"])
def test_memory_does_not_grow_with_the_stream(rig, run, chunk):
    tracemalloc.start()
    try:
        stub = run(rig, itertools.repeat(chunk, 700))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rig.store.open(stub_handle(stub)).size == 49_000_000
    assert peak < 25_000_000


def test_an_endless_stream_is_stopped(make, run):
    rig = make(max_stored_bytes=3_000_000)
    with pytest.raises(LimitExceeded):
        run(rig, itertools.repeat(CHUNKS[0]))
    assert not rig.temporary_files() and not rig.store.sources()


def test_an_opted_out_stream_stays_whole(make, run):
    assert run(make(tool_limits={"tool": None, "atool": None}), CHUNKS) == "".join(CHUNKS)


@pytest.mark.parametrize("chunks", [["only this"], CHUNKS], ids=len)
def test_output_before_an_exception_is_kept(rig, run, chunks):
    with pytest.raises(OSError, match="the tool's own") as caught:
        run(rig, then_fail(chunks))
    handle = re.search(r'"(r_\w+)"', caught.value.__notes__[0])[1]
    assert rig.store.open(handle).read() == "".join(chunks).encode()


def test_output_before_an_exception_is_kept_without_a_disk(unwritable, run):
    with pytest.raises(OSError, match="the tool's own") as caught:
        run(unwritable, then_fail(CHUNKS))
    assert caught.value.partial_output == "".join(CHUNKS)


def test_a_chunk_that_is_not_data_is_named(rig, run):
    with pytest.raises(InvalidInput, match="not a object"):
        run(rig, ["a", object()])


@pytest.mark.parametrize("when", ["opening", "midway", "publishing"])
def test_a_full_disk_leaves_the_stream_inline(rig, unwritable, run, monkeypatch, when):
    class FillsUp(io.FileIO):
        def write(self, data):
            if self.tell() > 1_500_000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data[:100_000])

    def full(*_):
        raise StorageError("No space left on device")

    def open_small_disk(path, mode):
        return io.BufferedWriter(FillsUp(path, mode))

    if when == "opening":
        rig = unwritable
    elif when == "midway":
        monkeypatch.setattr(streams, "open", open_small_disk, raising=False)
    else:
        monkeypatch.setattr(Store, "_publish", full)
    assert run(rig, CHUNKS) == "".join(CHUNKS)
    assert rig.kinds() == ["store_failed"] and not rig.temporary_files()


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_secret_split_over_chunks_is_redacted(make, run, separator):
    rig = make(redact=lambda text: text.replace("sk-secret", "[key]"))
    chunks = [f"cret{separator}{'x' * 50_000} sk-se"] * 200 + ["cret"]
    expected = "".join(chunks).replace("sk-secret", "[key]").encode()
    assert rig.original(run(rig, chunks)) == expected
    assert rig.original(run(rig, [chunk.encode() for chunk in chunks])) == expected


KEY = "-----BEGIN KEY-----\n" + ("c2VjcmV0" * 8 + "\n") * 50 + "-----END KEY-----\n"


def without_keys(text):
    return re.sub(r"-----BEGIN KEY-----\n[\w\n]+-----END KEY-----", "[key]", text)


@pytest.mark.parametrize("between", [0, 3, 700, 52_400])
def test_a_secret_of_many_lines_is_redacted_wherever_a_batch_ends(make, run, between):
    unit = "a line of the output\n" * between + KEY
    text = unit * (3_400_000 // len(unit))
    sizes = []
    rig = make(redact=lambda text: sizes.append(len(text)) or without_keys(text), max_result_bytes=1000)
    chunks = [text[at : at + 997] for at in range(0, len(text), 997)]
    assert rig.original(run(rig, chunks)) == without_keys(text).encode()
    assert max(sizes) < 1_300_000


def test_a_redact_that_numbers_its_secrets_leaks_none(make, run):
    numbers = itertools.count()
    rig = make(redact=lambda text: re.sub(r"\[key]", lambda _: f"[key {next(numbers)}]", without_keys(text)))
    stored = rig.original(run(rig, ("output\n" * 500 + KEY).splitlines(keepends=True) * 400))
    assert stored.count(b"[key ") == 400 and b"c2VjcmV0" not in stored


def test_json_escapes_hide_no_secret(make, run):
    rig = make(redact=lambda text: re.sub(r"\bsk-\w+", "[token]", without_keys(text)))
    records = [{"n": n, "pem": KEY, "env": "é\ud800\nsk-live", "plain": "a\tb"} for n in range(3000)]
    expected = [record | {"pem": "[key]\n", "env": "é\ud800\n[token]"} for record in records]
    assert json.loads(rig.original(rig.offload(records))) == expected
    assert json.loads(rig.original(rig.offload(json.dumps(records)))) == expected
    assert [json.loads(line) for line in rig.original(run(rig, records)).splitlines()] == expected


def test_a_stream_survives_a_failure_after_it_has_repaired_a_file(rig, run, monkeypatch):
    run(rig, CHUNKS)
    next(rig.root.glob("*/tool-results/*")).write_text("damaged")
    monkeypatch.setattr(folder, "sync_folder", lambda _: os.close(-1))
    assert run(rig, CHUNKS) == "".join(CHUNKS)


@pytest.mark.parametrize("delay", [0, 0.001, 0.003, 0.01, 0.03])
def test_a_cancelled_stream_is_closed_and_leaves_no_file(rig, delay):
    closed = []

    async def tool():
        try:
            while True:
                yield CHUNKS[0]
        finally:
            closed.append(True)

    async def main():
        task = asyncio.create_task(rig.wrap(tool)())
        await asyncio.sleep(delay)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert closed and not rig.temporary_files()

    asyncio.run(main())


def test_a_long_stream_of_utf_16_is_redacted_to_its_end(make):
    rig = make(redact=lambda text: text.replace("sk-live-4417", "[key]"))
    data = ("line\n" * streams.BATCH_BYTES + "sk-live-4417\n").encode("utf-16")
    stub = rig.offload(data[at : at + 100_000] for at in range(0, len(data), 100_000))
    assert rig.original(stub).decode("utf-16").endswith("line\n[key]\n")
