"""`resultstore read`, `search` and `compact`."""

import codecs
import sys
from typing import Annotated

import typer

from ..errors import InvalidInput, UnknownHandle
from ..events import Event
from ..policy import Policy
from ..reading import Reader
from ..reading.tools import parse_handle
from ..session import Session
from ..storage import Store
from .options import Root, SessionId, session_id
from .terminal import Hints, show, write

PAGE_BYTES = 16_000


def read(
    handle: Annotated[str, typer.Argument(help="As a stub gives it: r_...")],
    lines: Annotated[str | None, typer.Option(metavar="RANGE", help="120-180, 120-, or -20 for the last 20.")] = None,
    offset: Annotated[int | None, typer.Option(min=0, metavar="BYTE", help="Where to start.")] = None,
    pattern: Annotated[str | None, typer.Option(metavar="REGEX", help="Show the lines that match.")] = None,
    context: Annotated[int | None, typer.Option(min=0, metavar="LINES", help="Lines around each match.")] = None,
    json: Annotated[str | None, typer.Option(metavar="JMESPATH", help="Query a JSON result.")] = None,
    sql: Annotated[str | None, typer.Option(metavar="SELECT", help="Query a table, which is called result.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="The whole original, byte for byte.")] = False,
    root: Root = None,
    session: SessionId = None,
) -> None:
    """Print a page of a stored result."""
    if raw and (lines or offset or pattern or json or sql):
        raise InvalidInput("--raw gives the whole result: leave out --lines, --offset, --pattern, --json and --sql")
    store = _open(root, session)
    try:
        blob = store.open(parse_handle(handle))
    except (InvalidInput, UnknownHandle):
        raise UnknownHandle(f"session {store.session_id} holds no result {handle[:60]}; see resultstore ls") from None
    if not raw:
        page = Reader(store, PAGE_BYTES).read(
            blob.handle, lines=lines, offset=offset, pattern=pattern, context=context, json=json, sql=sql
        )
        show(Hints(store, bool(root)).answer(page))
    elif sys.stdout.isatty():
        for text in codecs.iterdecode(blob.chunks(), "utf-8", "backslashreplace"):
            show(text, end="")
    else:
        for chunk in blob.chunks():
            write(chunk)


def search(
    query: Annotated[list[str], typer.Argument(help="A question, keywords, or an exact identifier.")],
    offset: Annotated[int, typer.Option(min=0, metavar="HITS", help="Hits to skip.")] = 0,
    root: Root = None,
    session: SessionId = None,
) -> None:
    """Search all that the session has stored."""
    store = _open(root, session)
    hits = Reader(store, PAGE_BYTES).search(" ".join(query), offset)
    show(Hints(store, bool(root)).answer(hits))


def compact(
    file: Annotated[str, typer.Argument(help="A request body, a message list or a log; - for standard input.")],
    window: Annotated[int | None, typer.Option(min=1, metavar="TOKENS", help="By default, that of its model.")] = None,
    focus: Annotated[str | None, typer.Option(metavar="TEXT", help="What the next phase needs.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Count tokens with tiktoken.")] = False,
    root: Root = None,
    session: SessionId = None,
) -> None:
    """Print a conversation compacted, in the shape that it came in."""
    from ..report.transcripts import read_transcript

    transcript = read_transcript(file)
    events: list[Event] = []
    compactor = Session(
        session_id(session),
        root=root,
        window=window or transcript.window,
        model=transcript.model,
        policy=Policy(exact_tokens=exact),
        on_event=events.append,
    )
    messages = compactor.compact(transcript.messages, focus, tools=transcript.tools, system=transcript.system)
    text = transcript.with_messages(messages).removesuffix("\n")
    write(text.encode(errors="backslashreplace") + b"\n")

    outcome = [event.message for event in events if event.kind == "compacted"]
    if not outcome:
        reason = "Nothing to compact" if messages == transcript.messages else "Kept this session's earlier cuts"
        outcome.append(f"{reason}: {compactor.context_tokens:,} tokens")
    for line in transcript.notes + outcome:
        print(line, file=sys.stderr)


def _open(root: str | None, session: str | None) -> Store:
    store = Store(root, session_id(session))
    store.touch()
    return store
