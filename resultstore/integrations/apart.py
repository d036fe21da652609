"""Asking an async model apart from the caller's event loop, where that loop will not do.

A model that is async only in name hands a blocking call to a thread of the loop. The loop waits for such threads when
it ends, so a request for notes would keep a finished run from returning. And the loop that a framework makes for one
sync run ends with that run, which would cancel the request.
"""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import Context
from functools import partial
from typing import Any, TypeVar

from ..calling import Answer, Call
from ..summarizing.background import in_daemon
from .conversations import Conversation

T = TypeVar("T")

_CLIENTS_FOR_EACH_LOOP = ("_per_loop_", "llm_client")  # ADK's Gemini, and its LiteLlm


def run_apart(ask: Callable[[], Coroutine[Any, Any, T]]) -> T:
    """Runs it to its end in this thread, on a loop of its own whose threads are daemons."""
    with asyncio.Runner() as runner:
        runner.get_loop().set_default_executor(_Daemons())
        return runner.run(ask())


def call_in_sync_run(ask: Callable[[], Coroutine[Any, Any, Answer]], model: object, session: Conversation) -> Call:
    """Apart if the model allows it. Else on the run's loop, and the run must end with `session.finish_notes()`."""
    if not _holds_connections(model):
        return partial(run_apart, ask)
    session.notes_need_loop = True
    return ask


def _holds_connections(model: object) -> bool:
    """Two loops cannot share them. A model without a client of its own makes one for each call or for each loop."""
    names = [name for name, value in vars(model).items() if name.endswith("client") and value is not None]
    return any(not name.startswith(_CLIENTS_FOR_EACH_LOOP) for name in names)


class _Daemons(ThreadPoolExecutor):
    """asyncio takes no other kind of executor."""

    def submit(self, function: Callable[..., T], /, *args: Any, **keywords: Any) -> Future[T]:
        return in_daemon(partial(function, *args, **keywords), Context())
