"""What a new `Session` costs on a very long history, as on a web server that makes one for each request.

    python -m benchmarks.reopening [--messages 20000]

The history first grows through a kept session, which takes a minute or two. Each figure then comes from a new process.
"""

import argparse
import json
import logging
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from resultstore import Session

from . import library, tables
from .limits import peak_resident
from .timing import duration

_GROWTH = 20  # messages between two requests; a step of two would only take longer
_SAMPLES = 5


def grow(root, size):
    logging.disable()
    history = library.history(size)
    session = Session("long", root=root)
    for length in range(_GROWTH, len(history), _GROWTH):
        if history[length]["role"] == "assistant":
            session.prepare(history[:length])
        elif history[length - 1]["role"] == "assistant":
            session.prepare(history[: length - 1])
    session.compact(history)
    Path(root, "history.jsonl").write_text("\n".join(map(json.dumps, history)))


def measure(root, method, turns):
    """The CPU seconds of one call with so many turns more, and the peak memory that it adds."""
    logging.disable()
    Session("warm", root=root).compact(library.history(20))  # imports stay out of the figures
    with Path(root, "history.jsonl").open() as lines:  # read whole, the file would raise the peak
        history = list(map(json.loads, lines))
    history += [message for number in range(turns) for message in library.small_turn(number)]
    resident = peak_resident()
    started = time.process_time()
    getattr(Session("long", root=root), method)(history)
    return time.process_time() - started, peak_resident() - resident, peak_resident()


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def rows(root):
    for work, method, turns in ("a request", "prepare", 1), ("a compaction", "compact", 50):
        samples = [in_new_process(measure, root, method, turns * (1 + sample)) for sample in range(_SAMPLES)]
        seconds, added, peak = map(median, zip(*samples, strict=True))
        yield {
            "work": work,
            "CPU time": duration(seconds),
            "added memory": f"{added / 1e6:.0f} MB",
            "peak memory": f"{peak / 1e6:.0f} MB",
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=20_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        in_new_process(grow, root, options.messages)
        tables.show(f"A new Session at {options.messages:,} messages", rows(root))


if __name__ == "__main__":
    main()
