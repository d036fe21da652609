"""What the model's notes cost, how much of them the check keeps, and what compacting on a cold cache saves.

    python -m benchmarks.notes bill [PATH...] [--window 32000 128000]
    python -m benchmarks.notes check CASE... --transcripts FOLDER
    python -m benchmarks.notes cold PATH...

A PATH is a transcript that `resultstore replay` reads, or a folder of them.

bill   Sends each transcript through `wrap_model`, with notes off and on. Without a PATH, the work is generated. The
       model gives the recorded replies. Its notes fill their room, tell nothing, and arrive before the next request.
       scoring.py defines the columns.
check  A CASE is a JSON object: "summary" was written from the first "cut" messages of "transcript", a path in FOLDER.
cold   Replays logs that have times, with and without the compaction on a cold cache.
"""

import argparse
import fcntl
import hashlib
import json
import logging
import math
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from resultstore import Policy, Session, budget, tokens
from resultstore.report import billing
from resultstore.report.replay import replay
from resultstore.report.transcripts import read_transcript
from resultstore.summarizing.checking import checked
from resultstore.summarizing.prompt import NOTES_REQUEST_TAG
from resultstore.summarizing.source import UNVERIFIED, Source

from . import chat, scoring, tables, workload

MODEL = "claude-sonnet-4-5"
"""Its cache has a known lifetime, so notes are also asked for where a pause could follow."""

OUTPUT_LIMIT = 1000
"""Any will do. The request for notes replaces it with one that tells their room."""


class ScriptedModel:
    """A Chat Completions method with a prefix cache."""

    def __init__(self):
        self.reply = None
        self.last_request = scoring.Context()
        self.notes_written = 0
        self.notes_bill = 0

    def create(self, *, messages, tools, **settings):
        declared = chat.text_tokens(json.dumps(tools))
        if chat.content(messages[-1]).startswith(f"<{NOTES_REQUEST_TAG}>"):
            return self._write_notes(messages, declared, settings["max_tokens"])
        kept = self.last_request.replace(messages)
        sizes = self.last_request.sizes
        return _response(self.reply, declared + sizes[-1], cached=declared + sizes[kept])

    def _write_notes(self, messages, declared, max_tokens):
        *history, question = messages
        assert history == self.last_request.messages, "the request for notes would miss the cache"
        notes = chat.assistant(billing.stand_in_notes(max_tokens, tokens.Counter()))
        cached, fresh = self.last_request.sizes[-1], chat.tokens(question)
        self.notes_written += 1
        self.notes_bill += scoring.CACHE_READ * cached + scoring.CACHE_WRITE * fresh
        self.notes_bill += scoring.OUTPUT * chat.tokens(notes)
        return _response(notes, declared + cached + fresh, cached=declared + cached)


def _response(message, size, cached):
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if chat.calls(message) else "stop"}],
        "usage": {"prompt_tokens": size, "prompt_tokens_details": {"cached_tokens": cached}},
    }


class WrappedModel:
    """One recorded conversation through `wrap_model`, as `scoring.score` drives a library."""

    summaries = ()

    def __init__(self, session, model, recording):
        self._session = session
        self._model = model
        self._recording = recording
        self._create = session.wrap_model(model.create, format="chat")

    def step(self, history):
        self._model.reply = self._recording[len(history)]
        self._create(model=MODEL, messages=history, max_tokens=OUTPUT_LIMIT)
        self._session._engine.notes.wait()  # or the figures would depend on which thread is quicker
        return self._model.last_request.messages

    def record_usage(self, tokens):
        """`wrap_model` has done so."""


@contextmanager
def fixed_root(history):
    """Stubs hold their file's path, so a random one would move the figures. Parallel runs take turns."""
    name = hashlib.sha256(json.dumps(history).encode()).hexdigest()[:8]
    root = Path(tempfile.gettempdir(), f"bench-notes-{name}")
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(root, ignore_errors=True)  # left by a run that was interrupted
        yield root
        shutil.rmtree(root, ignore_errors=True)


def score(history, requests, window, policy):
    model = ScriptedModel()
    with fixed_root(history) as root:
        session = Session("notes", root=root, window=window, policy=policy)
        total = scoring.score(WrappedModel(session, model, history), history, requests, window)
    total.update(bill=model.notes_bill, notes_bill=model.notes_bill, summaries=model.notes_written)
    return total


def bill_rows(conversations, window):
    bill_without_notes = None
    for has_notes in (False, True):
        total = Counter()
        for history, requests in conversations:
            total.update(score(history, requests, window, Policy(model_notes=has_notes)))
        bill_without_notes = bill_without_notes or total["bill"]
        yield {
            "notes": "on" if has_notes else "off",
            **scoring.columns(total),
            "paid for notes (M)": total["notes_bill"] / 1e6,
            "added to the bill %": 100 * (total["bill"] / bill_without_notes - 1),
        }


def show_bill(options):
    conversations = [(history, scoring.requests(history)) for history in workload.histories(*options.paths)]
    requests = sum(len(requests) for _, requests in conversations)
    print(f"{len(conversations)} conversations, {requests:,} requests")
    for window in options.window or (32_000, 128_000):
        tables.show(f"Window of {window:,} tokens", bill_rows(conversations, window))


def kept_by_the_check(summary, history):
    """The characters of the summary that are kept, and all of them. White space and our marks do not count."""
    texts = [chat.content(message) for message in history]
    texts += [f"{name}\n{arguments}" for message in history for _, name, arguments in chat.calls(message)]
    kept = checked(summary, Source(texts), sys.maxsize, tokens.Counter())
    for mark in (UNVERIFIED, "[unverified name]"):
        kept = kept.replace(mark, "")
    return len("".join(kept.split())), len("".join(summary.split()))


def show_check(options):
    all_kept = all_written = 0
    for path in options.cases:
        case = json.loads(path.read_text("utf-8"))
        [history] = workload.histories(options.transcripts / case["transcript"])
        kept, written = kept_by_the_check(case["summary"], history[: case["cut"]])
        print(f"{path.stem}: {kept / written:.1%}")
        all_kept += kept
        all_written += written
    print(f"The check keeps {all_kept / all_written:.1%} of {all_written:,} characters")


def show_cold(options):
    logs = [read_transcript(file) for file in workload.files(*options.paths)]

    def replayed():
        return billing.total([replay(log).with_resultstore for log in logs])

    with mock.patch.object(budget, "COLD_SHARE", math.inf):  # no context is then large enough
        without = replayed()
    usual = replayed()
    print(f"{len(logs)} logs, {len(usual.requests):,} requests, {usual.cold_requests} of them on a cold cache")
    print(f"Compacting then saves {1 - usual.cost / without.cost:.1%}: {usual.cost:,} against {without.cost:,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)

    bill = commands.add_parser("bill")
    bill.add_argument("paths", nargs="*", type=workload.transcripts)
    bill.add_argument("--window", type=int, nargs="+", action="extend", help="default: 32000 128000")
    bill.set_defaults(show=show_bill)

    check = commands.add_parser("check")
    check.add_argument("cases", nargs="+", type=Path)
    check.add_argument("--transcripts", type=Path, required=True)
    check.set_defaults(show=show_check)

    cold = commands.add_parser("cold")
    cold.add_argument("paths", nargs="+", type=workload.transcripts)
    cold.set_defaults(show=show_cold)

    options = parser.parse_args()
    logging.disable(logging.WARNING)
    options.show(options)


if __name__ == "__main__":
    main()
