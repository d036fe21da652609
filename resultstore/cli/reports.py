"""The `report` and `replay` commands."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from ..errors import InvalidInput
from ..events import log
from .options import AsJson
from .terminal import complain, print_json, progress_bar, save

if TYPE_CHECKING:
    from ..report.transcripts import Transcript

_TRANSCRIPTS = (".json", ".jsonl", ".gz", ".xz", ".zst")
_FILE_HELP = "A request body, a list of messages, or a coding agent's log. - is standard input."
Window = Annotated[int | None, typer.Option(min=1, help="Input tokens that the model accepts. Default: the log's.")]
Page = Annotated[Path | None, typer.Option("--html", metavar="OUT", help="Also write a self-contained page.")]


def report(
    file: Annotated[str, typer.Argument(help=_FILE_HELP)],
    detail: Annotated[bool, typer.Option("--detail", help="List tools, prompt sections and large results.")] = False,
    as_json: AsJson = False,
    page: Page = None,
    window: Window = None,
    exact: Annotated[bool, typer.Option("--exact", help="Count with tiktoken, which downloads a vocabulary.")] = False,
) -> None:
    """Show where a conversation's tokens go, and what would save some."""
    from ..policy import Policy
    from ..report.overview import report_on
    from ..report.views.page import report_page
    from ..report.views.tables import report_tables
    from ..report.views.terminal import show

    _check_page(page, [file])
    transcript = _read(file)
    found = report_on(transcript, window, Policy(exact_tokens=exact))
    if page:
        save(page, report_page(found, transcript.name, transcript.notes))
    if as_json:
        print_json(found)
    else:
        show(report_tables(found, detail))


def replay(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help=_FILE_HELP)],
    window: Window = None,
    as_json: AsJson = False,
    page: Page = None,
    cache_read: Annotated[float, typer.Option(help="The price of a cached token; plain input is 1.")] = 0.1,
    cache_write: Annotated[float, typer.Option(help="The price of a token that is not cached yet.")] = 1.25,
) -> None:
    """Estimate what recorded conversations would cost with and without resultstore."""
    from ..report.billing import Rates
    from ..report.replay import replay as run
    from ..report.views import comparison
    from ..report.views.page import replay_page
    from ..report.views.tables import Table, printable
    from ..report.views.terminal import show

    _check_page(page, files)
    rates = Rates(cache_read, cache_write)
    replays = []
    for number, file in enumerate(files, 1):
        print(f"Replaying {number} of {len(files)}: {printable(file, 80)}", file=sys.stderr)
        transcript = _read(file)
        with _no_warnings(), progress_bar(len(transcript.history)) as move_bar:
            replays.append(run(transcript, window, rates, move_bar))
    without, managed = comparison.totals(replays)
    verdict = comparison.verdict(without, managed)
    if page:
        save(page, replay_page(replays, rates))
    if as_json:
        sums = {"without_resultstore": without, "with_resultstore": managed}
        sums_only = {
            side: msgspec.to_builtins(score) | {"requests": len(score.requests)} for side, score in sums.items()
        }
        print_json({"estimate": True, "verdict": verdict, "rates": rates, **sums_only, "transcripts": replays})
    else:
        show([*comparison.comparison_tables(replays, rates), Table(verdict)])


def _read(file: str) -> "Transcript":
    from ..report.transcripts import read_transcript

    transcript = read_transcript(file)
    for note in transcript.notes:
        complain(note)
    return transcript


@contextmanager
def _no_warnings() -> Iterator[None]:
    """A session's warnings would be about a run that never took place."""
    log.disabled = True
    try:
        yield
    finally:
        log.disabled = False


def _check_page(page: Path | None, files: list[str]) -> None:
    # `replay --html *.jsonl` would take the first transcript for the page's name.
    is_input = page and os.path.realpath(page) in map(os.path.realpath, files)
    if page and os.path.isfile(page) and (is_input or page.suffix in _TRANSCRIPTS):
        raise InvalidInput(f"--html takes the name of a page to write, and would overwrite the transcript {page}.")
