"""`resultstore probe`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from ..errors import InvalidInput, ResultStoreError
from .options import AsJson
from .terminal import complain, print_json, progress_bar, save

if TYPE_CHECKING:
    from ..report.probe.curve import Curve
    from ..report.probe.journal import Journal
    from ..report.probe.plan import Plan
    from ..report.probe.run import Run

_SMALLEST_SIZE = 200  # a generated case takes up to 150 tokens
_LARGEST_SIZE = 10_000_000  # the largest window that a model claims
_INTERRUPTED = 130  # as a shell reports SIGINT


def probe(
    base_url: Annotated[str, typer.Option(metavar="URL", help="A Chat Completions API. Key: RESULTSTORE_PROBE_KEY.")],
    model: Annotated[str, typer.Option(help="The model's name on that server.")],
    cases: Annotated[str | None, typer.Option(metavar="FILE", help="JSON Lines: context, question, answer.")] = None,
    sizes: Annotated[str, typer.Option(metavar="N,N", help="Request sizes in tokens.")] = "4000,8000,16000,32000,64000",
    kinds: Annotated[str, typer.Option(help="The cases to generate if there is no --cases.")] = "lookup,chain,sum",
    count: Annotated[int, typer.Option(min=1, max=1000, help="Generated cases of each kind.")] = 4,
    filler: Annotated[Path | None, typer.Option(metavar="FILE", help="Your own text to pad the cases with.")] = None,
    max_output: Annotated[int, typer.Option(min=1, help="Tokens for each reply, reasoning included.")] = 2000,
    parallel: Annotated[int, typer.Option(min=1, max=64, help="Requests at a time.")] = 4,
    chart: Annotated[Path | None, typer.Option(metavar="OUT.svg", help="Also draw the curve.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before spending.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure how long a context a model uses well."""
    from ..report.probe.curve import build_curve
    from ..report.probe.journal import Journal
    from ..report.probe.run import Run
    from ..report.probe.server import Server

    if not base_url.startswith(("http://", "https://")):
        raise InvalidInput(f"--base-url takes an address like http://127.0.0.1:8080/v1, not {base_url!r}")
    if chart and chart.suffix.lower() != ".svg":
        raise InvalidInput(f"--chart takes the name of an .svg file to write, not {chart}")
    plan = _plan(_parse_sizes(sizes), cases, kinds.split(","), count, filler)
    journal = Journal(plan, base_url, model, max_output)
    _agree_on_cost(plan, journal, model, max_output, asks=not yes)

    server = Server(base_url, model, max_output)
    with _progress(plan, journal) as on_answer:
        run = Run(plan, server, journal, parallel, on_answer)
        refused_size = _ask_all(run, journal)

    curve = build_curve(model, plan, journal.answers, refused_size)
    _show(curve, as_json, chart)
    journal.finish(plan)


def _plan(sizes: list[int], cases_file: str | None, kinds: list[str], count: int, filler_file: Path | None) -> "Plan":
    from ..report.probe.cases import generate_cases, read_cases
    from ..report.probe.plan import Plan
    from ..report.probe.prompts import Filler, generated_filler, read_filler

    cases = read_cases(cases_file) if cases_file else generate_cases(kinds, count)
    pieces = read_filler(filler_file) if filler_file else generated_filler(with_lookalikes=not cases_file)
    filler = Filler(pieces, max(sizes))
    plan = Plan(cases, sizes, filler)
    if filler.tokens < max(sizes):
        complain(f"{filler_file} has only about {filler.tokens:,} tokens, so it will be repeated")
    return plan


def _agree_on_cost(plan: "Plan", journal: "Journal", model: str, max_output: int, *, asks: bool) -> None:
    from ..report.probe.cost import describe_cost

    if journal.answers:
        print(f"Resuming with {len(journal.answers):,} answers from {journal.path}", file=sys.stderr)
    remaining = [plan.tokens(trial) for trial in plan.trials() if trial not in journal.answers]
    print(describe_cost(model, remaining, max_output), file=sys.stderr)
    if remaining and asks:
        _confirm()


def _show(curve: "Curve", as_json: bool, chart: Path | None) -> None:
    from ..report.views.probe import caveats, probe_tables, verdict
    from ..report.views.probe_chart import probe_chart
    from ..report.views.terminal import show

    if as_json:
        print_json({"verdict": verdict(curve), "caveats": caveats(curve), **msgspec.to_builtins(curve)})
    else:
        show(probe_tables(curve))
    if chart:
        save(chart, probe_chart(curve))


def _parse_sizes(text: str) -> list[int]:
    try:
        sizes = [int(size) for size in text.split(",")]
    except ValueError:
        raise InvalidInput(f"--sizes takes whole numbers of tokens, like 4000,8000,16000, not {text!r}") from None
    if not all(_SMALLEST_SIZE <= size <= _LARGEST_SIZE for size in sizes):
        raise InvalidInput(f"Each of --sizes must be from {_SMALLEST_SIZE} to {_LARGEST_SIZE} tokens, not {text!r}")
    return sizes


def _confirm() -> None:
    print("Go on? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        complain("nothing was sent; --yes goes on without asking")
        raise typer.Exit(1)


@contextmanager
def _progress(plan: "Plan", journal: "Journal") -> Iterator[Callable[[], None]]:
    """A bar on a terminal, and in a log a line for each tenth. It goes by tokens, as time and money do."""
    trials = plan.trials()
    total = sum(map(plan.tokens, trials))
    tenths_told = 0

    def update() -> None:
        nonlocal tenths_told
        answered = [trial for trial in trials if trial in journal.answers]
        done = sum(map(plan.tokens, answered))
        move_bar(done)
        tenths = 10 * done // total
        if tenths > tenths_told and not sys.stderr.isatty():
            tenths_told = tenths
            print(f"{done / total:.0%} done: {len(answered):,} of {len(trials):,} requests", file=sys.stderr)

    with progress_bar(total) as move_bar:
        yield update


def _ask_all(run: "Run", journal: "Journal") -> int | None:
    import asyncio

    try:
        return asyncio.run(run.ask_all())
    except (ResultStoreError, KeyboardInterrupt) as stop:
        if journal.answers:
            complain(f"{len(journal.answers):,} answers are kept: run the same command again to go on")
        if isinstance(stop, KeyboardInterrupt):
            raise typer.Exit(_INTERRUPTED) from None
        raise
