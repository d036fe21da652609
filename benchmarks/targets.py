"""The speed targets. Each is judged against a reference that is measured in turns with it."""

import copy
import gc
import operator
import subprocess
import sys
import timeit
from collections import defaultdict
from functools import cache
from itertools import count
from statistics import mean, median
from typing import NamedTuple

from resultstore.tokens.estimator import forget_costs

from . import chat, interfaces, library, scoring, workload
from .peers import READERS, PydanticHarness, ResultStore
from .timing import duration, interleaved, seconds, typical

SAMPLED_REQUESTS = 600


class Measured(NamedTuple):
    ours: float
    reference: float | None
    against: str
    allowed: float


class Timed(NamedTuple):
    """The seconds of one request, with the recording of its usage."""

    ours: float
    theirs: float
    is_compaction: bool
    ours_alone: float
    """With nothing else run between two requests, so that the processor's caches stay warm."""


@cache
def _requests(folder, every_conversation):
    """Pydantic AI takes far longer to drive than its timed hooks do, so by default only some conversations run."""
    conversations = sorted(((h, scoring.requests(h)) for h in workload.histories(folder)), key=lambda c: len(c[1]))
    total = sum(len(requests) for _, requests in conversations)
    stride = 1 if every_conversation else min(max(round(total / SAMPLED_REQUESTS), 1), len(conversations))
    chosen = conversations[stride // 2 :: stride]
    _replay(workload.conversation(workload.Travel(0), 60), window=16_000)  # imports stay out of the timing
    timed = [request for history, _ in chosen for request in _replay(history)]
    return timed, f"{PydanticHarness.name}, {len(timed):,} of {total:,} requests"


def _replay(history, window=128_000):
    requests = scoring.requests(history)
    timed = []
    gc.freeze()
    forget_costs()
    with ResultStore(window) as ours, PydanticHarness(window) as theirs:
        for length, _ in requests:
            compactions = ours.compactions
            in_turns = _request(ours, history[:length]), _request(theirs, history[:length])
            timed.append((*in_turns, ours.compactions > compactions))
    forget_costs()  # a real request brings text that was never counted
    with ResultStore(window) as ours:
        alone = [_request(ours, history[:length]) for length, _ in requests]
    return [Timed(*first, second) for first, second in zip(timed, alone, strict=True)]


def _request(driver, history):
    driver.seconds = 0
    driver.record_usage(sum(map(chat.tokens, driver.step(history))))
    return driver.seconds


def median_request(folder, every_conversation, alone=False):
    timed, against = _requests(folder, every_conversation)
    ordinary = [request for request in timed if not request.is_compaction]
    theirs = median(request.theirs for request in ordinary)
    ours = median(request.ours_alone if alone else request.ours for request in ordinary)
    return Measured(ours, theirs, against, 0.5 * theirs)


def mean_request(folder, every_conversation):
    timed, against = _requests(folder, every_conversation)
    theirs = mean(request.theirs for request in timed)
    return Measured(mean(request.ours for request in timed), theirs, against, 1.5 * theirs)


def long_history():
    def comparisons():
        history = library.history(2000)
        twin = copy.deepcopy(history)
        for number in count():
            history += library.small_turn(number)
            twin += copy.deepcopy(history[-2:])
            yield seconds(operator.eq, history, twin)

    ours, plain = interleaved(41, library.next_request(2000), comparisons())
    return Measured(ours, plain, "==", 2 * plain + 1e-4)


@cache
def _large_log():
    """Work -> library -> seconds. Each round has a new store, so that no read is answered from an earlier one."""
    text, taken = library.result("log", 10**7), defaultdict(lambda: defaultdict(list))
    lines = text.splitlines()
    middle = len(lines) // 2

    def timed(driver, work, *arguments):
        driver.seconds = 0
        answer = getattr(driver, work)(*arguments)
        taken[work][driver.name].append(driver.seconds)
        return answer

    for _ in range(8):
        for kind in ResultStore, *READERS:
            with kind(128_000) as driver:
                handle = timed(driver, "offload", text)
                assert lines[middle] in timed(driver, "read", handle, middle, 100), driver.name
                assert "deadlock detected" in timed(driver, "search", handle, "deadlock"), driver.name
    return {work: {name: median(times[1:]) for name, times in each.items()} for work, each in taken.items()}


def large_log(work, factor):
    times = _large_log()[work]
    fastest = min((peer.name for peer in READERS), key=times.get)
    return Measured(times[ResultStore.name], times[fastest], fastest, factor * times[fastest])


def small_result():
    def tool(path, limit=10):
        return "3 files changed, 14 insertions(+), 2 deletions(-)\n" * 4

    def calls(function):
        while True:
            yield timeit.timeit(lambda: function("shop", limit=5), number=2000) / 2000

    with library.opener() as open_session:
        wrapped, bare = interleaved(21, calls(open_session().wrap_tool(tool)), calls(tool))
    return Measured(wrapped, bare, "the bare tool", bare + 5e-6)


def importing():
    def imports(module):
        code = f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
        while True:
            yield float(subprocess.check_output([sys.executable, "-c", code]))

    peer = "pydantic_ai_harness.tool_output_limits"
    ours, theirs = interleaved(3, imports("resultstore"), imports(peer))
    return Measured(ours, theirs, peer, 0.1 * theirs)


def event_loop():
    held = {name: typical(sampler(sizes[-1])) for name, ((_, sizes), sampler) in interfaces.HELD.items()}
    worst = max(held, key=held.get)
    return Measured(held[worst], None, f"worst: {worst}", 0.01)


def rows(wanted, folder, every_conversation):
    for work, target, measure in (
        ("median ordinary request at 128,000", "0.5 times", lambda: median_request(folder, every_conversation)),
        ("the same at 128,000, run alone", "0.5 times", lambda: median_request(folder, every_conversation, alone=True)),
        ("mean request at 128,000, with compactions", "1.5 times", lambda: mean_request(folder, every_conversation)),
        ("one small result more on 2,000 messages", "2 times, plus 0.1 ms", long_history),
        ("100 lines from the middle of a 10 MB log", "0.1 times", lambda: large_log("read", 0.1)),
        ("a pattern search in a 10 MB log", "0.25 times", lambda: large_log("search", 0.25)),
        ("offloading a 10 MB log", "2 times", lambda: large_log("offload", 2)),
        ("wrap_tool around a small result", "5 µs added", small_result),
        ("import resultstore", "0.1 times", importing),
        ("the event loop held, on the largest inputs", "10 ms", event_loop),
    ):
        if wanted(work):
            ours, reference, against, allowed = measure()
            yield {
                "work": work,
                "at most": target,
                "ratio": f"{ours / reference:.3g}" if reference else "",
                "resultstore": duration(ours),
                "reference": f"{duration(reference)} ({against})" if reference else against,
                "allowed": duration(allowed),
                "verdict": "met" if ours <= allowed else "short",
            }
