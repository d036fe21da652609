"""`resultstore mcp`: the pipes and processes around the proxy."""

import contextlib
import functools
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

import typer

from ..errors import InvalidInput
from ..policy import Policy
from ..session import Session
from .options import Root
from .process import exit_like, in_background, on_signals, spawn
from .terminal import write

if TYPE_CHECKING:
    from ..integrations.mcp import Proxy

EXIT_SECONDS = 5  # for a server to end by itself once its client has gone
KILL_SECONDS = 1  # from a signal to SIGKILL


def mcp(
    command: Annotated[list[str] | None, typer.Argument(help="A stdio MCP server and its arguments.")] = None,
    defer: Annotated[bool, typer.Option("--defer", help="Put read-only tools behind tool_search.")] = False,
    defer_tool: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Defer these too. They then share one approval.")
    ] = None,
    max_bytes: Annotated[
        int | None, typer.Option(min=0, metavar="BYTES", help="Store anything larger. Default: 50000; Codex, 20000.")
    ] = None,
    root: Root = None,
    session: Annotated[str | None, typer.Option(help="The session's id. By default, a new one.")] = None,
    follow: Annotated[Path | None, typer.Option(hidden=True, help="Where wrap names the conversation.")] = None,
) -> None:
    """Stand in front of an MCP server and offload its large results, or let a model read back what is stored."""
    from ..integrations.mcp import Proxy
    from ..proxy.readback import ReadBack

    if (defer or defer_tool) and not command:
        raise InvalidInput("there are no tools to defer: name a server after --")
    client = _Client()
    policy = Policy() if max_bytes is None else Policy(max_result_bytes=max_bytes)
    stored = Session(session or None, root=root, policy=policy)
    proxy = functools.partial(Proxy, stored, client.send, defer=defer or bool(defer_tool), also=defer_tool or ())
    if command:
        raise _relay(command, client, proxy)
    own_tools = ReadBack(root, follow) if follow or not session else stored
    with contextlib.closing(proxy(None, own_tools=own_tools)) as alone:
        client.listen(alone.from_client)


def _relay(command: list[str], client: "_Client", make_proxy: Callable[..., "Proxy"]) -> typer.Exit:
    outbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()  # so that a busy server holds nothing else up

    def stop(number: int) -> None:
        signal_server(number)
        in_background(signal_server, getattr(signal, "SIGKILL", number), after=KILL_SECONDS)

    def hear_client() -> None:
        client.listen(proxy.from_client)
        outbox.put(b"")
        in_background(stop, signal.SIGTERM, after=EXIT_SECONDS)

    with contextlib.closing(make_proxy(outbox.put)) as proxy:
        with _server(command) as (server, signal_server), on_signals(stop):
            in_background(_feed, outbox, server.stdin)
            in_background(hear_client)
            answers = in_background(_each_line, server.stdout, proxy.from_server)
            server.wait()
        answers.join(EXIT_SECONDS)
    return exit_like(server)


@contextlib.contextmanager
def _server(command: list[str]) -> Iterator[tuple["subprocess.Popen[bytes]", Callable[[int], None]]]:
    """The server, and a way to signal it and its children. None of them outlives this process."""
    if sys.platform == "win32":
        server = spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        yield server, lambda _: server.terminate()
        return
    # The guard's input ends when this process does, even by SIGKILL. It then kills the group that it leads.
    script = "trap '' INT TERM HUP; read _; kill -s KILL 0"
    with subprocess.Popen(["/bin/sh", "-c", script], stdin=subprocess.PIPE, process_group=0) as guard:

        def signal_group(number: int) -> None:
            if guard.returncode is None:
                with contextlib.suppress(OSError):
                    os.killpg(guard.pid, number)

        yield spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=guard.pid), signal_group


class _Client:
    """Standard input and output. Not `sys.stdin`: Python aborts at exit if a thread is still reading that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def listen(self, hear: Callable[[bytes], None]) -> None:
        with open(0, "rb", closefd=False) as lines:
            _each_line(lines, hear)

    def send(self, line: bytes) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            write(line)


def _each_line(lines: IO[bytes], hear: Callable[[bytes], None]) -> None:
    for line in lines:
        hear(line if line.endswith(b"\n") else line + b"\n")


def _feed(outbox: "queue.SimpleQueue[bytes]", pipe: IO[bytes]) -> None:
    with contextlib.suppress(OSError), pipe:
        for line in iter(outbox.get, b""):
            pipe.write(line)
            pipe.flush()
