"""`resultstore ls`, `rm`, `gc` and `verify`."""

import re
import time
from collections.abc import Mapping, Sequence
from typing import Annotated

import typer

from .. import storage
from ..errors import CorruptData, InvalidInput, UnknownHandle
from ..storage.layout import HANDLE, folder_name
from ..text import count
from .options import Root, SessionId, session_id
from .terminal import complain, one_line, show

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
BYTES = {"": 1, "b": 1} | {
    letter + ending: base**power
    for power, letter in enumerate("kmgt", 1)
    for ending, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_QUANTITY = re.compile(r"(?P<number>\d{1,18}(?:\.\d+)?) ?(?P<unit>[a-z]*)")


def ls(root: Root = None, session: SessionId = None) -> None:
    """List this session's results, and all sessions."""
    store = storage.Store(root, session_id(session))
    _list_results(store)
    show("")
    _list_sessions(store.root)


def _list_results(store: storage.Store) -> None:
    handles = filter(HANDLE.fullmatch, store.sources())
    rows = [_result_row(store, handle) for handle in handles]
    results = count(len(rows), "result")
    show(f"Session {one_line(store.session_id)}: {results}")
    _table(("HANDLE", "SIZE", "LINES", "FROM"), rows)


def _list_sessions(root: str) -> None:
    found = storage.list_sessions(root)
    sessions = count(len(found), "session")
    size = sum(session.size for session in found)
    show(f"Root {one_line(root)}: {sessions}, {_size(size)}")
    rows = [_session_row(session) for session in found]
    _table(("LAST USED", "SIZE", "RESULTS", "ARCHIVES", "SESSION"), rows)


def rm(
    sessions: Annotated[list[str] | None, typer.Argument(help="Ids, as ls shows them.")] = None,
    root: Root = None,
    session: SessionId = None,
) -> None:
    """Delete the named sessions, with all that they have stored."""
    names = sessions or ([session] if session else [])
    if not names:
        raise InvalidInput("name the session to delete; see resultstore ls")
    sizes = {found.folder: found.size for found in storage.list_sessions(root)}
    for name in names:
        if folder_name(name) not in sizes:
            raise InvalidInput(f"there is no session {name}, so nothing was deleted; see resultstore ls")
    for name in dict.fromkeys(names):
        storage.Store(root, name).delete()
        size = sizes[folder_name(name)]
        show(f"Removed {one_line(name)} ({_size(size)})")


def gc(
    older_than: Annotated[str | None, typer.Option(metavar="AGE", help="Idle for this long, like 30d.")] = None,
    max_size: Annotated[str | None, typer.Option(metavar="SIZE", help="Until the root fits, like 5G.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    root: Root = None,
    session: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """Delete idle sessions and temporary files, in the whole root."""
    age = _quantity(older_than, SECONDS, "--older-than takes a number and s, m, h, d or w, like 30d")
    size = _quantity(max_size, BYTES, "--max-size takes a number and K, M, G or T, like 5G")
    collected = storage.gc(root, older_than=age, max_size=size, dry_run=dry_run)
    _tell_collected(collected, "Would remove" if dry_run else "Removed")


def _tell_collected(collected: storage.Collected, verb: str) -> None:
    for removed in collected.removed:
        details = f"{_size(removed.size)}, last used {_time(removed.last_used)}"
        show(f"{verb} {one_line(removed.id)} ({details})")
    for spared in collected.spared:
        show(f"Spared {one_line(spared.id)} (recently used, or written by a newer release)")
    sessions = count(len(collected.removed), "session")
    files = count(collected.temp_files, "temporary file")
    show(f"{verb} {sessions} and {files}: {_size(collected.freed)}")


def verify(
    root: Root = None, session: Annotated[str | None, typer.Option(help="Check only this session.")] = None
) -> None:
    """Check every stored byte against its checksum."""
    problems = storage.verify(root, session or None)
    for problem in problems:
        show(one_line(f"{problem.session}: {problem.message}"))
    if problems:
        complain(f"found {count(len(problems), 'problem')}")
        raise typer.Exit(1)
    checked = 1 if session else len(storage.list_sessions(root))
    show(f"{count(checked, 'session')} checked, all intact")


def _result_row(store: storage.Store, handle: str) -> tuple[str, ...]:
    try:
        blob = store.open(handle)
    except (CorruptData, UnknownHandle):
        return handle, "", "", "(damaged)"
    return handle, _size(blob.size), f"{blob.lines:,}", blob.label


def _session_row(session: storage.SessionInfo) -> tuple[str, ...]:
    return (
        _time(session.last_used),
        _size(session.size),
        f"{session.results:,}",
        f"{session.archives:,}",
        session.id,
    )


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The last column is free text."""
    from ..report.views.tables import aligned

    if not rows:
        return
    rows = [header, *rows]
    grid = aligned([row[:-1] for row in rows])
    for cells, row in zip(grid, rows, strict=True):
        show("  ".join([*cells, one_line(row[-1])]))


def _quantity(text: str | None, units: Mapping[str, int], usage: str) -> int | None:
    if text is None:
        return None
    if text == "0":
        return 0
    # 6M might mean months, so only sizes may be written in either case.
    match = _QUANTITY.fullmatch(text.lower() if units is BYTES else text)
    if not match or match["unit"] not in units:
        raise InvalidInput(f"{usage}, not {text!r}")
    return round(float(match["number"]) * units[match["unit"]])


def _size(size: int) -> str:
    from rich.filesize import decimal

    return decimal(size)


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
