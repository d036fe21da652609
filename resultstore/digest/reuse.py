"""How likely the next calls are to repeat each fact and line, and the features that tell."""

from collections.abc import Iterable, Iterator
from math import exp, log
from operator import mul

from ..text import rough_tokens
from .entries import Entry
from .ledger import Ledger
from .mentions import FACT_CHANNELS, LINE_CHANNELS, Channel
from .ranker import Features, score
from .terms import Factors

_USUAL_UPTAKE = 0.05  # the share of a new tool's facts that are taken to be used, until its own is known
_LATEST_CALLS = 8  # on a file, among which to look for an edit


def entry_features(channel: Channel, entry: Entry, ledger: Ledger) -> Features:
    """Of the entry in which a term last came up. Its crowd is how many others came with it."""
    now = ledger.entries[-1].request
    kind = "line" if channel in LINE_CHANNELS else "fact"
    features: dict[str, float] = {
        channel: 1,
        f"{channel}_log_age": log(now - entry.request + 1),
        f"{channel}_log_crowd": log(1 + len(entry.lines if kind == "line" else entry.facts)),
    }
    if channel == "seen":
        features["in_log"] = entry.is_log
    if channel in ("seen", "odd"):
        tool = entry.note.tool
        uptake = (ledger.facts_taken_up[tool] + 1) / (ledger.facts_shown[tool] + 1 / _USUAL_UPTAKE)
        features["log_uptake"] = log(uptake / _USUAL_UPTAKE)
    if entry.step and entry.step.file:
        steps = ledger.steps_on[entry.step.file]
        features[f"{kind}_of_file"] = 1
        features[f"{kind}_file_edited"] = any(step.has_long_argument for step in steps[-_LATEST_CALLS:])
    return features


def count_features(channel: Channel, count: int) -> Features:
    return {f"{channel}_log_count": log(count)}


def worths(ledger: Ledger) -> tuple[dict[str, float], dict[str, float]]:
    """Facts, and lines, each with its chance of reuse for each token that it takes."""
    facts = _summed(FACT_CHANNELS, ledger, ledger.terms.fact_factors)
    lines = _summed(LINE_CHANNELS, ledger, ledger.terms.line_factors)
    _raise_signatures(lines, facts, ledger)
    for line in (lines.keys() & ledger.replaced_lines) | (lines.keys() & facts.keys()):
        del lines[line]
    return facts, lines


def _raise_signatures(lines: dict[str, float], facts: dict[str, float], ledger: Ledger) -> None:
    """Whoever is to call a function needs its parameters too, though no call repeats the line that has them."""
    share = exp(score({"signature": 1}))
    for name in ledger.signatures.keys() & facts.keys():
        line = ledger.signatures[name]
        if line in lines:
            lines[line] += share * facts[name] * rough_tokens(name) / rough_tokens(line)


def _summed(channels: Iterable[Channel], ledger: Ledger, factors: Factors) -> dict[str, float]:
    """Each channel adds its own chance. There are many terms, so the loops are left to `map` and `zip`."""
    total: dict[str, float] = {}
    for channel in channels:
        terms = ledger.mentions[channel].last
        worth = dict(zip(terms, map(mul, _chances(channel, ledger), map(factors.__getitem__, terms)), strict=True))
        for term in worth.keys() & total.keys():
            worth[term] += total[term]
        total |= worth
    return total


def _chances(channel: Channel, ledger: Ledger) -> Iterator[float]:
    indexes = ledger.mentions[channel].last.values()
    counts = ledger.mentions[channel].count.values()
    by_entry = {at: exp(score(entry_features(channel, ledger.entries[at], ledger))) for at in set(indexes)}
    by_count = {count: exp(score(count_features(channel, count))) for count in set(counts)}
    return map(mul, map(by_entry.__getitem__, indexes), map(by_count.__getitem__, counts))
