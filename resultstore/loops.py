"""Crossing between an event loop and the threads that do the blocking work."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import Context, ContextVar
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

P = ParamSpec("P")
T = TypeVar("T")

_CALLERS_LOOP: "ContextVar[AbstractEventLoop | None]" = ContextVar("resultstore_loop", default=None)


async def in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    import asyncio

    loop = asyncio.get_running_loop()

    def run() -> T:
        _CALLERS_LOOP.set(loop)
        return function(*args, **kwargs)

    return await asyncio.to_thread(run)


@contextmanager
def meanwhile(function: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Runs the function in a thread while the block runs. The block is given a way to wait for its result."""
    with ExitStack() as threads:
        result: Callable[[], T] = function
        with suppress(RuntimeError):  # no thread can be started, as when Python is shutting down
            from concurrent.futures import ThreadPoolExecutor

            pool = threads.enter_context(ThreadPoolExecutor(1))
            result = pool.submit(function).result
        yield result


def has_callers_loop() -> bool:
    return _CALLERS_LOOP.get() is not None


def has_callers_loop_stopped() -> bool:
    loop = _CALLERS_LOOP.get()
    return loop is not None and not loop.is_running()


def context_with_only_the_loop() -> Context:
    """Frameworks keep a run's callbacks and streams in context variables. Work in this context reaches none of them."""
    context = Context()
    context.run(_CALLERS_LOOP.set, _CALLERS_LOOP.get())
    return context


def loop_for_coroutines() -> "AbstractEventLoop":
    """The loop that waits in `in_thread`, else one of our own. That one lasts, as a client's connections need it to."""
    return _CALLERS_LOOP.get() or _own_loop(os.getpid())


@functools.cache
def _own_loop(pid: int) -> "AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="resultstore-loop", daemon=True).start()
    return loop
