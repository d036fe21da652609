"""A probe's curve in tables and words."""

from ...text import count
from ..probe.curve import Curve, Point, Rate
from ..probe.prompts import POSITIONS
from .tables import Row, Table, printable

_NO_FILLER = "no filler"


def probe_tables(curve: Curve) -> list[Table]:
    tables = [_by_size(curve)]
    if curve.sizes:
        tables.append(_by_position(curve))
    if len(curve.bare_kinds) > 1:
        tables.append(_by_kind(curve))
    return [*tables, Table(verdict(curve))]


def verdict(curve: Curve) -> str:
    size = curve.effective_tokens
    if size is None:
        return _failure(curve)
    policy = f"Policy(compact_at={size:_})"
    is_largest = size == curve.sizes[-1].size
    if is_largest and curve.refused_size is None:
        return f"Every size holds, and larger ones may. As far as measured, use {policy}"
    return f"The model holds up to {size:,} tokens. Use {policy}"


def _failure(curve: Curve) -> str:
    smallest = curve.sizes[0].size if curve.sizes else curve.refused_size
    failure = f"The model fails even at the smallest size, {smallest:,} tokens"
    if curve.bare.rate < curve.needed_rate:
        return f"{failure}, and with no filler: these cases are too hard for it."
    return f"{failure}. Try smaller --sizes."


def caveats(curve: Curve) -> list[str]:
    notes = []

    close = [_size(point) for point in curve.sizes if point.overall.may_be(curve.needed_rate)]
    if close:
        notes.append(f"Too close to be sure at {', '.join(close)} tokens: more cases would narrow the interval.")

    recommended = curve.effective_tokens or 0
    if any(point.holds and point.size > recommended for point in curve.sizes):
        notes.append("A size that holds above one that fails is not recommended: a conversation passes through both.")

    if any(point.cut for point in curve.sizes):
        notes.append("Where it says cut, the server counted far fewer tokens than were sent: check its context length.")
    if curve.refused_size:
        notes.append(f"The server refused {curve.refused_size:,} tokens, plus --max-output, as too long.")
    if not curve.calibrated:
        notes.append("The server reports no usable token counts, so the sizes are estimates.")

    unfinished = sum(answer.unfinished and not answer.hit for answer in curve.answers)
    if unfinished:
        notes.append(f"{count(unfinished, 'wrong answer')} ran into --max-output. A model that reasons may need more.")
    return notes


def _by_size(curve: Curve) -> Table:
    rows = [_size_row(_NO_FILLER, curve.bare)]
    for point in curve.sizes:
        counted = f"{point.reported_tokens:,}" if point.reported_tokens else ""
        rows.append(_size_row(_size(point), point.overall, counted, _outcome(point)))
    rule = f"A size holds at {curve.needed_rate:.0%} or more. Brackets give the 95% interval."
    return Table(
        title=f"Hit rate of {printable(curve.model)}, by size in tokens",
        rows=rows,
        notes=[rule, *caveats(curve)],
        columns=["counted", "hits", "rate", ""],
    )


def _size_row(label: str, rate: Rate, counted: str = "", outcome: str = "") -> Row:
    hits = f"{rate.hits}/{rate.asked}"
    return Row(label, [counted, hits, _percent(rate), outcome], bar=rate.rate)


def _by_position(curve: Curve) -> Table:
    rows = [_rates_row(_size(point), point.positions) for point in curve.sizes]
    return Table("By the position of the evidence", rows, columns=list(POSITIONS))


def _by_kind(curve: Curve) -> Table:
    rows = [_rates_row(_NO_FILLER, curve.bare_kinds)]
    rows += [_rates_row(_size(point), point.kinds) for point in curve.sizes]
    return Table("By kind of case", rows, columns=list(curve.bare_kinds))


def _rates_row(label: str, rates: dict[str, Rate]) -> Row:
    return Row(label, [_percent(rate) for rate in rates.values()])


def _size(point: Point) -> str:
    return f"{point.size:,}"


def _outcome(point: Point) -> str:
    if point.cut:
        return "cut"
    return "holds" if point.holds else "fails"


def _percent(rate: Rate) -> str:
    low = 100 * rate.low
    high = 100 * rate.high
    return f"{rate.rate:.0%} [{low:.0f}-{high:.0f}]"
