"""`resultstore run`."""

import codecs
import contextlib
import functools
import math
import os
import select
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

from ..errors import LimitExceeded, StorageError
from ..events import Event, Events
from ..offloading import FixedSizing, Offloader, stub_handle
from ..policy import DEFAULT_WINDOW, Policy
from ..storage import Store, encode
from .options import Root, SessionId, session_id
from .process import exit_like, on_signals, pass_signal, spawn
from .terminal import Hints, complain, show, write

POLICY = Policy()

_SHELL_TOOL_BYTES = 10_000  # Claude Code keeps no more of a failed command's output, and Codex 40,000 of any
_CHUNK_BYTES = 2**20  # the most that Linux lets a pipe hold, so that one read empties it
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 0.5  # for a helper such as `tee` to pass on the last lines of a program that has ended


def run(
    command: Annotated[list[str], typer.Argument(help="A program and its arguments. No shell is used.")],
    max_bytes: Annotated[
        int, typer.Option(min=0, metavar="BYTES", help="Store anything larger.")
    ] = POLICY.max_result_bytes,
    root: Root = None,
    session: SessionId = None,
) -> None:
    """Run a command and print its output, or a stub if that is large."""
    store = Store(root, session_id(session))
    events: list[Event] = []
    offloader = Offloader(store, POLICY, Events(events.append), FixedSizing(DEFAULT_WINDOW))
    program = os.path.basename(command[0])
    output = _Output(spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
    with on_signals(functools.partial(pass_signal, output.child)):  # so that its last words are kept too
        result = offloader.offload(_decoded(output), program, max_bytes)
        output.child.wait()

    # A program may print something that only looks like a stub.
    stored = {event.data["handle"] for event in events if "handle" in event.data}
    if isinstance(result, str) and stub_handle(result) in stored:
        show(Hints(store, bool(root)).stub(result))
    else:
        printed = result if isinstance(result, bytes) else encode(str(result))
        write(printed)
        if _SHELL_TOOL_BYTES < len(printed) <= max_bytes:
            _keep_a_copy(printed, isinstance(result, bytes), program, store, Hints(store, bool(root)))
    if output.room < 0:
        raise LimitExceeded(f"the command was stopped: only the first {POLICY.max_stored_bytes:,} bytes are kept")
    if not output.closed:
        complain(f"a background process is still running; what it prints from now on goes to {output.divert()}")
    raise exit_like(output.child)


def _keep_a_copy(printed: bytes, is_binary: bool, program: str, store: Store, hints: Hints) -> None:
    """An agent's shell tool may cut the middle out, and keeps the last line."""
    with contextlib.suppress(StorageError):  # it is printed whole, as it would be without us
        blob, _ = store.put(printed, "bytes" if is_binary else "text", program)
        complain(f"if the output above is cut: {hints.read(blob.handle, {})}")


class _Output:
    """What a program prints until it ends."""

    def __init__(self, child: "subprocess.Popen[bytes]") -> None:
        assert child.stdout
        self.child = child
        self.room = POLICY.max_stored_bytes
        self.closed = False
        self._pipe = child.stdout.fileno()

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks():
            yield chunk[: self.room]
            self.room -= len(chunk)
            if self.room < 0:
                self.child.kill()
                return

    def divert(self) -> str:
        """Send all further output to a new file. With no reader, a process dies at its next write."""
        with tempfile.NamedTemporaryFile(prefix="resultstore-", suffix=".log", delete=False) as file:
            subprocess.Popen(
                ["cat"], stdin=self._pipe, stdout=file, stderr=subprocess.DEVNULL, cwd="/", start_new_session=True
            )
        return file.name

    def _chunks(self) -> Iterator[bytes]:
        """Until the pipe closes, or the program has ended and left it to a child in the background."""
        deadline = math.inf
        is_last = False
        while not is_last:
            is_last = time.monotonic() > deadline
            if deadline == math.inf and self.child.poll() is not None and sys.platform != "win32":
                deadline = time.monotonic() + _GRACE_SECONDS
            if self._is_readable():
                chunk = os.read(self._pipe, _CHUNK_BYTES)
                if not chunk:
                    self.closed = True
                    return
                yield chunk

    def _is_readable(self) -> bool:
        if sys.platform == "win32":  # it cannot select on a pipe, so there the read waits
            return True
        readable, _, _ = select.select([self._pipe], [], [], _POLL_SECONDS)
        return bool(readable)


def _decoded(chunks: Iterable[bytes]) -> Iterator[str | bytes]:
    """Output is stored as text, unless a part of it is not UTF-8."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    for chunk in chunks:
        try:
            yield decoder.decode(chunk)
        except UnicodeDecodeError:
            yield decoder.getstate()[0] + chunk
            decoder.reset()
    yield decoder.getstate()[0] or ""
