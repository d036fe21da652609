"""The working set's layout: names and lines under their file, or under the tool that they came through."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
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
        file = term.entry.file
        if file and file in files:
            by_file[file].append(term)
        else:
            by_source[_source_of(term)].append(term)

    lines = []
    for source in sorted(by_source):
        lines.append(f"- {source}")
        lines += _listed(by_source[source])
    wanted_whole = {pick.term.text for pick in picks if pick.term}
    for file in sorted(by_file):
        heading = file if file in wanted_whole else root.shortened(file)
        contents = [term for term in by_file[file] if term.text != file]
        if contents:
            lines.append(f"- {heading} {_handle_of_fullest_listing(file, ledger)}".rstrip())
            lines += _listed(contents)
        else:
            lines.append(f"- {heading}")
    return defused("\n".join(lines))


def _source_of(term: Term) -> str:
    step = term.entry.step
    return f"Calls of {step.tool}" if step and step.tool else "Messages"


def _not_shown_otherwise(picks: Sequence[Pick]) -> list[Term]:
    """A name needs no place of its own once a quotation or a longer name shows it."""
    covered = {term for pick in picks for term in pick.covers}
    return [pick.term for pick in picks if pick.term and pick.term.text not in covered]


def _files_worth_a_heading(terms: list[Term]) -> set[str]:
    weights: Counter[str] = Counter()
    for term in terms:
        file = term.entry.file
        if not file:
            continue
        needs_the_heading = term.is_line or term.text == file
        weights[file] += _NAMES_FOR_A_HEADING if needs_the_heading else 1
    return {file for file, weight in weights.items() if weight >= _NAMES_FOR_A_HEADING}


def _handle_of_fullest_listing(file: str, ledger: Ledger) -> str:
    listings = []
    for step in ledger.steps_on[file]:
        listings += [result for result in step.results if result.is_listing]
    if not listings:
        return ""
    fullest = max(listings[-_LATEST_LISTINGS:], key=lambda result: len(result.passage.text))
    return fullest.note.handle


def _listed(terms: list[Term]) -> Iterator[str]:
    """What a call asked to write is marked apart from what a result showed, since the call may have failed."""
    shown = [term for term in terms if term.entry.kind != "call"]
    yield from _marked(">", _names(shown), _lines(shown))
    written = [term for term in terms if term.entry.kind == "call"]
    names = list(_with_values_joined(_names(written)))
    yield from _marked("<", names, _lines(written))


def _marked(mark: str, names: list[str], lines: Iterable[str]) -> Iterator[str]:
    if names:
        yield f"{mark} {' '.join(names)}"
    for line in lines:
        yield f"{mark} {line}"


def _names(terms: list[Term]) -> list[str]:
    return sorted([term.text for term in terms if not term.is_line])


def _lines(terms: list[Term]) -> Iterator[str]:
    """Each once, in the order in which they stand in their texts."""
    unlisted = {term.text for term in terms if term.is_line}
    entries = {term.entry for term in terms if term.is_line}
    for entry in sorted(entries, key=lambda entry: entry.index):
        in_order = list(filter(unlisted.__contains__, entry.lines))
        unlisted.difference_update(in_order)
        yield from in_order


def _with_values_joined(names: list[str]) -> Iterator[str]:
    """An argument's name stands once before all its values: "limit=1500|2000"."""
    for argument, group in groupby(names, _argument_of):
        if argument:
            values = [name.removeprefix(argument) for name in group]
            yield argument + "|".join(values)
        else:
            yield from group


def _argument_of(name: str) -> str:
    argument, equals, _ = name.partition("=")
    return argument + equals if equals and argument.isidentifier() else ""
