"""The working set's layout: names and lines under their file, or under the tool that they came through."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby

from .frame import defused
from .ledger import Ledger
from .paths import Root
from .picks import Pick, Term

_NAMES_FOR_A_HEADING = 12  # a file's heading costs as much as six names
_LATEST_LISTINGS = 3


def render_working_set(picks: Sequence[Pick], ledger: Ledger, root: Root) -> str:
    terms = _not_shown_otherwise(picks)
    files = _files_worth_a_heading(terms)
    by_file: defaultdict[str, list[Term]] = defaultdict(list)
    by_source: defaultdict[str, list[Term]] = defaultdict(list)
    for term in terms:
        step, file = term.entry.step, term.entry.file
        if file and file in files:
            by_file[file].append(term)
        else:
            by_source[f"Calls of {step.tool}" if step and step.tool else "Messages"].append(term)

    wanted = {pick.term.text for pick in picks if pick.term}
    lines = []
    for source in sorted(by_source):
        lines += [f"- {source}", *_listed(by_source[source])]
    for file in sorted(by_file):
        others = [term for term in by_file[file] if term.text != file]
        heading = f"- {file if file in wanted else root.shortened(file)}"
        lines += [f"{heading} {_fullest_listing(file, ledger)}".rstrip() if others else heading, *_listed(others)]
    return defused("\n".join(lines))


def _not_shown_otherwise(picks: Sequence[Pick]) -> list[Term]:
    """A name needs no place of its own once a quotation or a longer name shows it."""
    covered = {term for pick in picks for term in pick.covers}
    return [pick.term for pick in picks if pick.term and pick.term.text not in covered]


def _files_worth_a_heading(terms: list[Term]) -> set[str]:
    weights: Counter[str] = Counter()
    for term in terms:
        file = term.entry.file
        if file:
            weights[file] += _NAMES_FOR_A_HEADING if term.is_line or term.text == file else 1
    return {file for file, weight in weights.items() if weight >= _NAMES_FOR_A_HEADING}


def _fullest_listing(file: str, ledger: Ledger) -> str:
    listings = [result for step in ledger.steps_on[file] for result in step.results if result.is_listing]
    fullest = max(listings[-_LATEST_LISTINGS:], key=lambda result: len(result.passage.text), default=None)
    return fullest.note.handle if fullest else ""


def _listed(terms: list[Term]) -> Iterator[str]:
    """What a call asked to write is marked apart from what a result showed, since the call may have failed."""
    for mark, from_calls in ((">", False), ("<", True)):
        own = [term for term in terms if (term.entry.kind == "call") == from_calls]
        names = sorted([term.text for term in own if not term.is_line])
        if names:
            yield f"{mark} {' '.join(_with_values_joined(names) if from_calls else names)}"
        lines = {term.text for term in own if term.is_line}
        sources = {term.entry.index: term.entry for term in own if term.is_line}
        for index in sorted(sources):
            in_order = list(filter(lines.__contains__, sources[index].lines))
            lines.difference_update(in_order)
            yield from (f"{mark} {line}" for line in in_order)


def _with_values_joined(names: list[str]) -> Iterator[str]:
    """An argument's name stands once before all its values: "limit=1500|2000"."""
    for argument, group in groupby(names, _argument_of):
        if argument:
            yield argument + "|".join(name.removeprefix(argument) for name in group)
        else:
            yield from group


def _argument_of(name: str) -> str:
    argument, equals, _ = name.partition("=")
    return argument + equals if equals and argument.isidentifier() else ""
