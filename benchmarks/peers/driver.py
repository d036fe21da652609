"""What every driver shares, and resultstore's own."""

import asyncio
import os
import re
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from resultstore import Policy, Session

from .. import chat
from ..scoring import stand_in_summary

_loop = cache(asyncio.new_event_loop)


def run(coroutine):
    return _loop().run_until_complete(coroutine)


class Driver:
    """One conversation. A subclass takes each message in `add`, and says in `request` what would be sent.

    A peer's trigger is moved by telling it of another window, so that all its shares of the window move together.
    """

    name: str
    package: str
    default_trigger: float
    """The share of its window at which it compacts."""
    handle_pattern: str
    """Finds the reference in a stub, for a peer that can read back."""

    def __init__(self, window, trigger=None):
        self.seconds = 0.0
        """Spent in the library itself: not in converting messages, nor in the summariser."""
        self.summaries = []
        """The tokens that each call of the summariser read and wrote."""
        self.system, self.calls = None, {}
        self._fed, self._used = 0, 0
        self._scratch = tempfile.TemporaryDirectory(prefix="bench-")
        self.folder = Path(self._scratch.name)
        self.configure(window, trigger)

    def configure(self, window, trigger):
        self.start(round(window * trigger / self.default_trigger) if trigger else window)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._scratch.cleanup()

    @contextmanager
    def timed(self, sign=1):
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds += sign * (time.perf_counter() - start)

    def step(self, history):
        """The request for `history`, which only ever grows."""
        if not self._fed and history[0]["role"] == "system":
            self.system, self._fed = history[0]["content"], 1
        for message in history[self._fed :]:
            self._feed(message)
        self._fed = len(history)
        return self.request()

    def record_usage(self, tokens):
        """Most peers count from the usage on the last reply, so the next reply will carry this."""
        self._used = tokens

    def _feed(self, message):
        usage = None
        if message["role"] == "assistant":
            self.calls |= {id: (name, arguments) for id, name, arguments in chat.calls(message)}
            usage, self._used = self._used and (self._used, chat.tokens(message)), 0
        self.add(message, usage)

    def instructions(self):
        return [chat.system(self.system)] if self.system else []

    def summarize(self, prompt):
        with self.timed(-1):
            summary = stand_in_summary(prompt)
            self.summaries.append((chat.text_tokens(prompt), chat.text_tokens(summary)))
        return summary

    def summarize_chat(self, instructions, messages):
        lines = (
            f"{m['role']}: {chat.content(m)}" + "".join(f" {name}({given})" for _, name, given in chat.calls(m))
            for m in messages
        )
        return self.summarize(f"{instructions}\n\n" + "\n".join(lines))

    def offload(self, text):
        """Returns the reference by which `read` and `search` find the text."""
        id = f"call_{os.urandom(6).hex()}"
        for message in chat.user("Go."), chat.assistant(None, [(id, "fetch", {})]), chat.result(id, text):
            self._feed(message)
        return re.search(self.handle_pattern, self.last_result())[1]


class ResultStore(Driver):
    """Its defaults, and so no summariser."""

    name = package = "resultstore"

    def configure(self, window, trigger):
        policy = Policy(compact_at=round(window * trigger)) if trigger else Policy()
        self.compactions = 0
        self.session = Session(root=self.folder, window=window, policy=policy, on_event=self._count)

    def _count(self, event):
        self.compactions += event.kind == "compacted"

    def step(self, history):
        with self.timed():
            return self.session.prepare(history)

    def record_usage(self, tokens):
        with self.timed():
            self.session.record_usage({"prompt_tokens": tokens})

    def offload(self, text):
        with self.timed():
            stub = self.session.offload(text, "fetch")
        return re.search(r"\br_[a-z0-9]+", stub)[0]

    def read(self, handle, first, count):
        with self.timed():
            return self.session.call_tool("read_result", {"handle": handle, "lines": f"{first}-{first + count - 1}"})

    def search(self, handle, pattern):
        with self.timed():
            return self.session.call_tool("read_result", {"handle": handle, "pattern": pattern})
