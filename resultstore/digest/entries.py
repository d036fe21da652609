"""What a digest is made from: the texts of a conversation, and its calls with their results.

These live long and are many. They hold tuples and plain dicts where they can, since the garbage collector does not
visit those, and its full passes hold up every thread.
"""

from collections.abc import Collection, Sequence
from typing import Literal

import msgspec

from ..history import Note
from .calls import Argument
from .effects import Effect
from .passage import Passage

Kind = Literal["user", "host", "assistant", "call", "result"]


class Entry(msgspec.Struct, eq=False):
    """One text: a message, a call's arguments or a result."""

    kind: Kind
    note: Note
    index: int
    request: int
    """How many replies of the model came before it. Ages are counted in these."""
    passage: Passage
    facts: Collection[str]
    said: str = ""
    """The exact words of the user or the host."""
    speaker: str = ""
    step: "Step | None" = None
    lines: Collection[str] = ()
    """Its lines that a later call might repeat. Of a result, only if it may show a file or code."""
    is_listing: bool = False
    """It shows a file, which can be read again."""
    is_code: bool = False
    """It shows source code, in which an error's name is no failure and a number no amount."""
    is_log: bool = False
    """Most of its lines follow a few templates."""
    shapes: Sequence[bytes] = ()
    """Those of its passage, until it has been appraised."""

    # The rest is set by `Appraiser`, once what followed is known.
    quotes: Sequence[tuple[float, int]] = ()
    """Each unit worth quoting, after its score. The best first."""
    gist: Collection[int] = ()
    """The units of a result that are shown whenever its call is."""
    is_whole: bool = False
    """The gist is all that the result says."""
    silent: Collection[int] = ()
    """Units that say nothing. Leaving them out is no cut."""
    routine: Collection[int] = ()
    """Those, and units of a result's envelope that are not worth quoting."""
    question: "Entry | None" = None
    """The message that a short reply answers."""

    @property
    def turn(self) -> int:
        """The number of its message, as the digest and the search show it."""
        return self.note.position + 1

    @property
    def is_instruction(self) -> bool:
        """Whether it is a message from the user or the host."""
        return self.kind in ("user", "host")

    @property
    def file(self) -> str | None:
        """The file that its text is about. A script that writes one goes on to print whatever it likes."""
        if self.step is None:
            return None
        if self.kind == "result" and self.step.runs_something:
            return None
        return self.step.file

    @property
    def needs_handle(self) -> bool:
        """Of a result: whether some of it is left out. A file is read again rather than looked up."""
        return not self.is_whole and not self.is_listing


class Step(msgspec.Struct, eq=False):
    """A call and its results."""

    tool: str
    label: str
    first: Entry
    results: list[Entry]
    arguments: Sequence[Argument] = ()
    file: str | None = None
    subjects: list[str] = []
    """What it is about: the call as a whole, its short arguments, and the ids that a short result issues."""
    effect: Effect = "unknown"
    series: "Sequence[Step]" = ()
    """The steps in a row that have its label, such as edits of one file. Looks between them do not count."""
    score: float = 0.0
    outcome: str = ""
    """Its gist less its file, which is equal for results that say the same of different files."""
    is_plan: bool = False
    is_running: bool = False
    """Its result says that a job goes on."""
    command: str = ""
    """What it gives to a shell, if anything."""
    is_search: bool = False
    delegates: bool = False
    """It sets a task in prose, rather than asks for data."""
    has_long_argument: bool = False
    replaces: str = ""
    """The text that it asks to take out of a file."""
    sought: Collection[str] = ()
    """The facts in its short arguments."""

    @property
    def call(self) -> Entry | None:
        return self.first if self.first.kind == "call" else None

    @property
    def runs_something(self) -> bool:
        """Whether it gives a shell a command that may do more than look."""
        return bool(self.command) and self.effect != "looks"

    @property
    def is_whole(self) -> bool:
        """Whether the gists are all that its results say."""
        return all(result.is_whole for result in self.results)

    @property
    def needs_handle(self) -> bool:
        return any(result.needs_handle for result in self.results)
