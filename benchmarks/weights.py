"""Fit the digest's weights for reuse: `python -m benchmarks.weights FOLDER` prints `ranker.REUSE`.

Each transcript is cut at regular intervals. A fact or a line counts as needed if the model repeats it soon after the
cut, before any result has shown it again. The fit is a Poisson regression in which each channel adds its own rate.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from resultstore.digest.entries import Entry
from resultstore.digest.facts import needs_context
from resultstore.digest.ledger import Ledger
from resultstore.digest.mentions import CHANNELS, LINE_CHANNELS
from resultstore.digest.ranker import Features
from resultstore.digest.reuse import count_features, entry_features
from resultstore.digest.terms import term_features
from resultstore.formats import read_message
from resultstore.history import Note
from resultstore.turns import pair_results

from . import workload

REQUESTS_BETWEEN_CUTS = 12
HORIZON = 20  # requests; about as many as lie between two compactions in a small window
UNNEEDED_SAMPLE = 0.05  # nearly all terms are never needed, and a sample of them fits as well
SHARING = 0.8  # 1 would count only blind requests, and 0 only lost terms
SHRINKAGE = 3.0  # pulls the weight of a rare feature towards zero


class Example(NamedTuple):
    channels: list[Features]
    need: float
    weight: float


def notes_of(history: list[dict]) -> list[Note]:
    messages = [read_message(message, index) for index, message in enumerate(history)]
    calls = pair_results(messages)
    return [
        Note(
            part.kind,
            part.text,
            position,
            part.tool,
            (position, at) if part.kind == "call" else calls.get((position, at)),
        )
        for position, message in enumerate(messages)
        for at, part in enumerate(message.parts)
    ]


def needs(future: list[Entry]) -> dict[int, set[str]]:
    """What each request repeats that has not come up since the cut."""
    in_view: set[str] = set()
    by_request: defaultdict[int, set[str]] = defaultdict(set)
    for entry in future:
        if entry.kind == "call":
            by_request[entry.request] |= {*entry.facts, *entry.lines} - in_view
        elif entry.kind == "assistant":
            by_request[entry.request] |= set(filter(needs_context, entry.facts)) - in_view
        in_view.update(entry.facts, entry.lines)
    return by_request


def examples(history: list[dict], rng: random.Random) -> Iterator[Example]:
    notes = notes_of(history)
    whole = Ledger(lambda note: note.text)
    whole.add(notes)
    past = Ledger(lambda note: note.text)
    firsts = {entry.request: entry for entry in reversed(whole.entries)}
    done = 0
    for request in range(REQUESTS_BETWEEN_CUTS, len(firsts) - 1, REQUESTS_BETWEEN_CUTS):
        cut = firsts[request].note.position
        past.add([note for note in notes if done <= note.position < cut])
        done = cut
        future = [entry for entry in whole.entries if request - 1 <= entry.request < request + HORIZON]
        known = {term for mentions in past.mentions.values() for term in mentions.last}
        newest = {term for entry in future if entry.request < request for term in (*entry.facts, *entry.lines)}
        need = {}  # a request that lacks forty terms costs one look-up, so its terms share a weight
        for terms in needs(future).values():
            terms = terms & known - newest
            need |= dict.fromkeys(terms, max(len(terms), 1) ** -SHARING)
        for term in sorted(known - newest - past.replaced_lines):
            if term in need or rng.random() < UNNEEDED_SAMPLE:
                yield Example(
                    list(channel_features(term, past)), need.get(term, 0), 1 if term in need else 1 / UNNEEDED_SAMPLE
                )


def channel_features(term: str, ledger: Ledger) -> Iterator[Features]:
    for channel in CHANNELS:
        mentions = ledger.mentions[channel]
        if term in mentions.last:
            yield {
                **entry_features(channel, ledger.entries[mentions.last[term]], ledger),
                **term_features(term, is_line=channel in LINE_CHANNELS),
                **count_features(channel, mentions.count[term]),
            }


def fit(data: list[Example]) -> dict[str, float]:
    rows = [features for example in data for features in example.channels]
    owner = np.repeat(np.arange(len(data)), [len(example.channels) for example in data])
    names = sorted({name for features in rows for name in features})
    column = {name: number for number, name in enumerate(names)}
    cells = [(value, row, column[name]) for row, features in enumerate(rows) for name, value in features.items()]
    values, row_numbers, columns = zip(*cells, strict=True)
    matrix = sparse.csr_array((np.array(values, dtype=float), (row_numbers, columns)))
    need = np.array([example.need for example in data])
    weight = np.array([example.weight for example in data])

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        parts = np.exp(np.clip(matrix @ weights, -40, 5))
        rates = np.bincount(owner, parts)
        value = weight @ (rates - need * np.log(rates)) + SHRINKAGE * weights @ weights / 2
        return value, matrix.T @ (parts * (weight * (1 - need / rates))[owner]) + SHRINKAGE * weights

    start = np.array([-3.0 if name in CHANNELS else 0.0 for name in names])
    result = optimize.minimize(loss, start, jac=True, method="L-BFGS-B")
    return dict(zip(names, result.x.round(2).tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=workload.transcripts, help="transcripts, as for the compaction benchmark")
    rng = random.Random(0)
    histories = workload.histories(parser.parse_args().folder)
    data = [example for history in histories for example in examples(history, rng)]
    if not any(example.need for example in data):
        raise SystemExit(f"No transcript has a call that repeats something after {REQUESTS_BETWEEN_CUTS} requests.")
    for name, weight in fit(data).items():
        print(f'    "{name}": {weight},')


if __name__ == "__main__":
    main()
