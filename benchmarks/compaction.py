"""What resultstore and six other libraries cost and forget, each at several triggers.

    python -m benchmarks.compaction [FOLDER] [--window 32000 128000] [--chart OUT.svg]

FOLDER holds transcripts in any format that `resultstore replay` reads. Without one, a generated workload is used.
A trigger is the share of the window at which a library starts to compact. scoring.py defines the other columns.
Haystack and deepagents put a random path in their stubs, which moves their figures a little from run to run.
The peers' rows are kept in .cache/compaction: delete it after changing a driver or the scorer.
"""

import argparse
import hashlib
import json
from collections import Counter
from importlib.metadata import version
from pathlib import Path

from . import scoring, tables, workload
from .peers import PEERS, ResultStore, silence

CACHE = Path(__file__).parent.parent / ".cache" / "compaction"
TRIGGERS = 0.55, None, 0.95
"""None is the library's default."""


class Replays:
    def __init__(self, histories):
        self.conversations = [(history, scoring.requests(history)) for history in histories]
        self.hash = hashlib.sha256(json.dumps(histories).encode()).hexdigest()[:16]

    def columns(self, library, window, trigger):
        if library is ResultStore:
            return scoring.columns(self._replay(library, window, trigger))
        path = CACHE / self.hash / f"{library.package}-{version(library.package)}-{window}-{trigger or 'default'}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(self._replay(library, window, trigger)))
        return scoring.columns(Counter(json.loads(path.read_text())))

    def _replay(self, library, window, trigger):
        total = Counter()
        for history, requests in self.conversations:
            with library(window, trigger) as driver:
                total.update(scoring.score(driver, history, requests, window))
        return total


def compare(replays, window):
    """Yields a row for each library and trigger."""
    for library in (ResultStore, *PEERS):
        for trigger in TRIGGERS:
            default = "default" if library is ResultStore else f"{library.default_trigger:.0%}, default"
            label = f"{trigger:.0%}" if trigger else default
            yield {"library": library.name, "trigger": label} | replays.columns(library, window, trigger)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", nargs="?", type=workload.transcripts)
    parser.add_argument("--window", type=int, nargs="+", action="extend", help="default: 32000 128000")
    parser.add_argument("--chart", type=Path, help="write a chart here, as .svg or .png")
    options = parser.parse_args()
    silence()
    replays, results = Replays(workload.histories(options.folder)), {}
    requests = sum(len(requests) for _, requests in replays.conversations)
    kind = "recorded" if options.folder else "generated"
    print(f"{len(replays.conversations)} {kind} conversations, {requests:,} requests")
    print(", ".join(f"{peer.package} {version(peer.package)}" for peer in PEERS))
    for window in options.window or (32_000, 128_000):
        results[window] = tables.show(f"Window of {window:,} tokens", compare(replays, window))
    if options.chart:
        from .chart import draw

        draw(results, options.chart)


if __name__ == "__main__":
    main()
