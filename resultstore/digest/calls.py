"""What a call's arguments say: its line in the timeline, its file, its long texts, and the plan that it sets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..text import sentences
from .frame import plain_name
from .passage import is_prose
from .records import Number, inline, parse, record_lines
from .words import COMMAND_FIELDS, FILE_PRINTERS, PLAN_STATES, PROMPT_FIELDS, RUN_LIMITS, SECOND_HEADINGS, STATUS_FIELDS

_FILE = re.compile(r"(?:[A-Za-z]:)?[\w.~@-]*(?:[/\\][\w.@$-]+)*(?<![./\\])\.[A-Za-z][a-z0-9]{0,4}")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/)?)(\S+)", re.MULTILINE)
_WRITTEN_FILE = re.compile(r"^(?:cd \S+ && )?cat ?> ?(\S+) ?<<", re.MULTILINE)
_ONLY_A_PREAMBLE = re.compile(r"""(?:(?:&& )?(?:cd \S+|set -\w+(?: pipefail)?|echo "[^"]*");?\s)*…""")
_OPENS_A_DOCUMENT = re.compile(r"""(?<!<)<<-? ?['"]?(\w+)['"]?[^\n]*""")
_WORD_BREAK = re.compile(r"""[ '";|&]""")
_NEXT_COMMAND = re.compile(r"(?<=[ '\")])(?=&& |\|\| )|(?<=; )")

_LONGEST_VALUE = 260  # characters: nine commands in ten
_START_OF_VALUE = 200
_SHORT_LABEL = 80  # so short a call is shown whole, however often its arguments have been seen
_LONGEST_LABEL = 900
_ROUTINE_AFTER = 3  # calls with the same argument
_CHEAP_ARGUMENT = 30  # characters; leaving out so short an argument would save too little
_SMALL_NUMBER = 3
_MOST_PATCHED_FILES = 6
_BRIEFING = 200  # characters of prose


class Argument:
    def __init__(self, name: str, value: Any) -> None:
        self.name = name
        self.value = value
        self.text = _text_of(value)
        """The value if it is a string or a list of words, such as a command; else nothing."""
        self.is_long = len(self.text) > _LONGEST_VALUE or "\n" in self.text
        self.is_command = name in COMMAND_FIELDS and " " in self.text
        headers = _PATCHED_FILE.finditer(self.text) if self.is_long and _may_be_patch(self.text) else ()
        self.patched = {header[0].strip(): header[1] for header in headers}
        """Each line of a patch that names a file -> that file."""

    @property
    def is_briefing(self) -> bool:
        is_prompt = self.name in PROMPT_FIELDS or len(self.text) > _BRIEFING
        return is_prompt and not self.is_command and is_prose(self.text[:_BRIEFING])


def _text_of(value: Any) -> str:
    if isinstance(value, list) and all(type(item) is str for item in value):
        return " ".join(value)
    return value.strip() if isinstance(value, str) else ""


def _may_be_patch(text: str) -> bool:
    return "*** " in text or "+++ " in text


def read_arguments(call: str) -> list[Argument]:
    """Arguments that are no JSON object are one value without a name."""
    value = parse(call)
    if isinstance(value, dict):
        return [Argument(plain_name(name), item) for name, item in value.items()]
    return [Argument("", call if value is None else value)] if call else []


def argument_lines(arguments: Sequence[Argument]) -> Iterator[str]:
    """Each argument under its name."""
    for argument in arguments:
        value = argument.value
        if isinstance(value, list) and is_plan(value):
            value = [{key: item for key, item in step.items() if key not in SECOND_HEADINGS} for step in value]
            yield from (line for step in value for line in record_lines(step))
        else:
            yield from record_lines(value, argument.name)


def strings_in(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value.strip()
        elif isinstance(value, dict | list):
            pending += reversed(value.values() if isinstance(value, dict) else value)


def is_plan(value: Any) -> bool:
    """A list of steps, each with a description and a state of progress."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(step, dict) and _has_progress(step) and _has_words(step) for step in value)


def _has_progress(step: dict[str, Any]) -> bool:
    return any(str(step[name]).lower() in PLAN_STATES for name in step.keys() & STATUS_FIELDS)


def _has_words(step: dict[str, Any]) -> bool:
    return any(isinstance(text, str) and (" " in text or not text.isascii()) for text in step.values())


def file_of(arguments: Sequence[Argument]) -> str | None:
    """The one file that the call names, patches or prints."""
    texts = [argument.text for argument in arguments if not argument.is_long]
    for text in texts:
        if ("/" in text or "\\" in text) and _FILE.fullmatch(text):
            return text
    patched = {file for argument in arguments for file in argument.patched.values()}
    written = {file for argument in arguments if argument.is_command for file in _WRITTEN_FILE.findall(argument.text)}
    files = patched or written or {file for text in texts for file in _printed_files(text)}
    files = files or {a.text for a in arguments if ("path" in a.name or "file" in a.name) and _FILE.fullmatch(a.text)}
    return files.pop() if len(files) == 1 else None


def replaced_text(arguments: Sequence[Argument]) -> tuple[str, str]:
    """What an editing call takes out, and what it puts in."""
    old = "\n".join(argument.text for argument in arguments if argument.name.startswith("old"))
    new = "\n".join(argument.text for argument in arguments if not argument.name.startswith("old"))
    return old, new


def writes_file(arguments: Sequence[Argument], file: str | None) -> bool:
    """Whether it brings a patch, or new text for its file."""
    if any(argument.patched for argument in arguments):
        return True
    return bool(file) and any(argument.is_long or argument.name.startswith("old") for argument in arguments)


def rewrites_file(arguments: Sequence[Argument]) -> bool:
    """Whether a call about a file gives all of its new text: one long argument, which is no patch and no insertion."""
    long = [argument for argument in arguments if argument.is_long]
    has_place = any(argument.name.startswith("old") or "line" in argument.name for argument in arguments)
    return len(long) == 1 and not has_place and not long[0].patched


class Labeller:
    """Writes each call on one line. It remembers the calls so far, to leave out what a tool is always given."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._previous: dict[str, list[str]] = {}

    def label(self, tool: str, arguments: Sequence[Argument], file: str | None) -> str:
        telling = _telling(arguments)
        shown = [_shown(argument, file) for argument in telling]
        wanted = shown
        if sum(map(len, shown)) > _SHORT_LABEL:
            pairs = zip(telling, shown, strict=True)
            wanted = _within_length([text for argument, text in pairs if self._is_news(tool, argument, text, file)])
        self._counts.update((tool, text) for text in shown)
        self._previous[tool] = shown
        if len(wanted) < len(shown) and not (wanted and wanted[-1].endswith("…")):
            wanted = [*wanted, "…"]
        return f"{plain_name(tool)}({', '.join(wanted)})"

    def _is_news(self, tool: str, argument: Argument, shown: str, file: str | None) -> bool:
        if shown == f"{argument.name}=…":
            return False
        if argument.is_command or argument.text == file or " " in shown:
            return True
        is_routine = self._counts[tool, shown] >= _ROUTINE_AFTER and shown in self._previous[tool]
        return not is_routine or (len(shown) <= _CHEAP_ARGUMENT and argument.value is not False)


def subjects_of(arguments: Sequence[Argument]) -> Iterator[str]:
    """What a call may be about. A small number names a thing only together with its argument's name."""
    for argument in arguments:
        if argument.text and len(argument.text) <= _LONGEST_VALUE and not _is_time_limit(argument):
            yield argument.text if len(argument.text) > _SMALL_NUMBER else f"{argument.name}={argument.text}"


def _telling(arguments: Sequence[Argument]) -> list[Argument]:
    """All but the limits on its run, and the description that goes with a command."""
    has_command = any(argument.is_command for argument in arguments)
    headings = SECOND_HEADINGS if has_command else ()
    return [argument for argument in arguments if not _is_time_limit(argument) and argument.name not in headings]


def _is_time_limit(argument: Argument) -> bool:
    return isinstance(argument.value, Number) and argument.name in RUN_LIMITS


def _shown(argument: Argument, file: str | None) -> str:
    name, text = argument.name, argument.text
    if not text:
        value = inline(argument.value) if not is_plan(argument.value) else None
        if value is not None and isinstance(argument.value, dict | list) and argument.value:
            value = f"({value})"
        return f"{name}={value or '…'}".removeprefix("=")
    if argument.patched and not argument.is_command:
        return f"… {' … '.join(list(argument.patched)[:_MOST_PATCHED_FILES])} …"
    if file and not argument.is_command and (argument.is_long or name.startswith("old")):
        return f"{name}=…"
    if argument.is_long:
        text = _start_of(_without_documents(text) if argument.is_command else text)
    if argument.is_command and _ONLY_A_PREAMBLE.fullmatch(text):
        text = f"{argument.text[: len(text) + _START_OF_VALUE // 2].rpartition(' ')[0]} …"
    text = " ⏎ ".join(text.splitlines())
    speaks_for_itself = text == file or argument.is_command
    return text if speaks_for_itself or not name else f"{name}={text}"


def _without_documents(script: str) -> str:
    """The commands that follow a here-document say more than its first lines do."""
    commands = []
    while opening := _OPENS_A_DOCUMENT.search(script):
        _, _, following = script[opening.end() :].partition(f"\n{opening[1]}\n")
        if not following.strip(')" \n'):  # it may be a message, as in -m "$(cat <<EOF … EOF)"
            break
        commands += [script[: opening.end()], "…"]
        script = following
    return "\n".join([*commands, script])


def _start_of(text: str) -> str:
    """Its first lines, sentences or commands, each whole."""
    start = ""
    for line in text.replace(" \\\n", " ").splitlines():
        for sentence in sentences(line):
            for piece in _NEXT_COMMAND.split(sentence):
                if len(start) + len(piece) > (_START_OF_VALUE if start else _LONGEST_VALUE):
                    return f"{start.rstrip()} …".lstrip()
                start += piece
        start = start.rstrip() + "\n"
    return start.rstrip()


def _within_length(shown: list[str]) -> list[str]:
    kept = []
    length = 0
    for text in shown:
        if length + len(text) <= _LONGEST_LABEL:
            kept.append(text)
            length += len(text)
    return kept


def _printed_files(command: str) -> Iterator[str]:
    words = _WORD_BREAK.split(command.rpartition(" && ")[2] if command.startswith("cd ") else command)
    if words[0] in FILE_PRINTERS and ">" not in command:
        yield from filter(_FILE.fullmatch, words)
