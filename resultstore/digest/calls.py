"""What a call's arguments say: its line in the timeline, its file, its long texts, and the plan that it sets."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from ..text import sentences
from .frame import plain_name
from .passage import is_prose
from .records import Number, has_items, inline, parse, record_lines
from .words import COMMAND_FIELDS, FILE_PRINTERS, PLAN_STATES, PROMPT_FIELDS, RUN_LIMITS, SECOND_HEADINGS, STATUS_FIELDS

_FILE = re.compile(r"(?:[A-Za-z]:)?[\w.~@-]*(?:[/\\][\w.@$-]+)*(?<![./\\])\.[A-Za-z][a-z0-9]{0,4}")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* \w+ File: |\+\+\+ (?:b/)?)(?P<file>\S+)", re.MULTILINE)
_WRITTEN_FILE = re.compile(r"^(?:cd \S+ && )?cat ?> ?(\S+) ?<<", re.MULTILINE)
_ONLY_A_PREAMBLE = re.compile(r"""(?:(?:&& )?(?:cd \S+|set -\w+(?: pipefail)?|echo "[^"]*");?\s)*…""")
_OPENS_A_DOCUMENT = re.compile(r"""(?<!<)<<-? ?['"]?(?P<delimiter>\w+)['"]?[^\n]*""")
_WORD_BREAK = re.compile(r"""[ '";|&]""")
_NEXT_COMMAND = re.compile(r"(?<=[ '\")])(?=&& |\|\| )|(?<=; )")

_LONGEST_VALUE = 260  # characters: nine commands in ten
_START_OF_VALUE = 200
_AFTER_PREAMBLE = _START_OF_VALUE // 2  # shown of a long command, where its start is only a `cd` or the like
_SHORT_LABEL = 80  # so short a call is shown whole, however often its arguments have been seen
_LONGEST_LABEL = 900
_ROUTINE_AFTER = 3  # calls with the same argument
_CHEAP_ARGUMENT = 30  # characters; leaving out so short an argument would save too little
_SMALL_NUMBER = 3  # characters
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
        self.patched = _patch_headers(self.text) if self.is_long else {}
        """Each line of a patch that names a file -> that file."""

    @property
    def is_briefing(self) -> bool:
        is_prompt = self.name in PROMPT_FIELDS or len(self.text) > _BRIEFING
        return is_prompt and not self.is_command and is_prose(self.text[:_BRIEFING])

    @property
    def is_old_text(self) -> bool:
        """Whether it is what an edit takes out, as `old_string` is."""
        return self.name.startswith("old")


def _text_of(value: Any) -> str:
    if isinstance(value, list) and all(type(item) is str for item in value):
        return " ".join(value)
    return value.strip() if isinstance(value, str) else ""


def _patch_headers(text: str) -> dict[str, str]:
    may_be_patch = "*** " in text or "+++ " in text
    if not may_be_patch:
        return {}
    return {header[0].strip(): header["file"] for header in _PATCHED_FILE.finditer(text)}


def read_arguments(call: str) -> list[Argument]:
    """Arguments that are no JSON object are one value without a name."""
    value = parse(call)
    if isinstance(value, dict):
        return [Argument(plain_name(name), item) for name, item in value.items()]
    if value is not None:
        return [Argument("", value)]
    return [Argument("", call)] if call else []


def argument_lines(arguments: Sequence[Argument]) -> Iterator[str]:
    """Each argument under its name."""
    for argument in arguments:
        if is_plan(argument.value):
            yield from _plan_lines(argument.value)
        else:
            yield from record_lines(argument.value, argument.name)


def _plan_lines(plan: list[dict[str, Any]]) -> Iterator[str]:
    for step in plan:
        fields = {name: value for name, value in step.items() if name not in SECOND_HEADINGS}
        yield from record_lines(fields)


def strings_in(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value.strip()
        elif isinstance(value, dict):
            pending += reversed(value.values())
        elif isinstance(value, list):
            pending += reversed(value)


def is_plan(value: Any) -> bool:
    """A list of steps, each with a description and a state of progress."""
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(step, dict) and _has_progress(step) and _has_words(step) for step in value)


def _has_progress(step: dict[str, Any]) -> bool:
    return any(str(step[name]).lower() in PLAN_STATES for name in step.keys() & STATUS_FIELDS)


def _has_words(step: dict[str, Any]) -> bool:
    texts = [value for value in step.values() if isinstance(value, str)]
    return any(" " in text or not text.isascii() for text in texts)


def file_of(arguments: Sequence[Argument]) -> str | None:
    """The one file that the call names, patches or prints."""
    for argument in arguments:
        if not argument.is_long and _is_path(argument.text):
            return argument.text
    for find in (patched_files, _written_files, _printed_files, _named_files):
        files = set(find(arguments))
        if files:
            return files.pop() if len(files) == 1 else None
    return None


def _is_path(text: str) -> bool:
    has_folder = "/" in text or "\\" in text
    return has_folder and bool(_FILE.fullmatch(text))


def patched_files(arguments: Sequence[Argument]) -> Iterator[str]:
    for argument in arguments:
        yield from argument.patched.values()


def _written_files(arguments: Sequence[Argument]) -> Iterator[str]:
    for argument in arguments:
        if argument.is_command:
            yield from _WRITTEN_FILE.findall(argument.text)


def _printed_files(arguments: Sequence[Argument]) -> Iterator[str]:
    for argument in arguments:
        if argument.is_long or ">" in argument.text:
            continue
        command = argument.text
        if command.startswith("cd "):
            _, _, command = command.rpartition(" && ")
        words = _WORD_BREAK.split(command)
        if words[0] in FILE_PRINTERS:
            yield from filter(_FILE.fullmatch, words)


def _named_files(arguments: Sequence[Argument]) -> Iterator[str]:
    """Without a folder, only the argument's name tells a file from any other dotted word."""
    for argument in arguments:
        is_for_a_file = "path" in argument.name or "file" in argument.name
        if is_for_a_file and _FILE.fullmatch(argument.text):
            yield argument.text


def old_text(arguments: Sequence[Argument]) -> str:
    """What an editing call takes out."""
    return "\n".join(argument.text for argument in arguments if argument.is_old_text)


def new_text(arguments: Sequence[Argument]) -> str:
    """What an editing call puts in, among its other arguments."""
    return "\n".join(argument.text for argument in arguments if not argument.is_old_text)


def writes_file(arguments: Sequence[Argument], file: str | None) -> bool:
    """Whether it brings a patch, or new text for its file."""
    if any(argument.patched for argument in arguments):
        return True
    return bool(file) and any(argument.is_long or argument.is_old_text for argument in arguments)


def rewrites_file(arguments: Sequence[Argument]) -> bool:
    """Whether a call about a file gives all of its new text: one long argument, which is no patch and no insertion."""
    long = [argument for argument in arguments if argument.is_long]
    has_place = any(argument.is_old_text or "line" in argument.name for argument in arguments)
    return len(long) == 1 and not has_place and not long[0].patched


class Labeller:
    """Writes each call on one line. It remembers the calls so far, to leave out what a tool is always given."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        """A tool and an argument as it is shown -> the calls that had both."""
        self._previous: dict[str, list[str]] = {}
        """A tool -> the arguments of its latest call."""

    def label(self, tool: str, arguments: Sequence[Argument], file: str | None) -> str:
        telling = _telling(arguments)
        shown = [_shown(argument, file) for argument in telling]
        kept = shown
        if sum(map(len, shown)) > _SHORT_LABEL:
            pairs = zip(telling, shown, strict=True)
            news = [text for argument, text in pairs if self._is_news(tool, argument, text, file)]
            kept = _within_length(news)
        self._counts.update((tool, text) for text in shown)
        self._previous[tool] = shown

        listed = ", ".join(kept)
        if len(kept) < len(shown) and not listed.endswith("…"):
            listed = ", ".join([*kept, "…"])
        return f"{plain_name(tool)}({listed})"

    def _is_news(self, tool: str, argument: Argument, shown: str, file: str | None) -> bool:
        if shown == f"{argument.name}=…":
            return False
        if argument.is_command or argument.text == file or " " in shown:
            return True
        is_routine = self._counts[tool, shown] >= _ROUTINE_AFTER and shown in self._previous[tool]
        if not is_routine:
            return True
        return len(shown) <= _CHEAP_ARGUMENT and argument.value is not False


def subjects_of(arguments: Sequence[Argument]) -> Iterator[str]:
    """What a call may be about. A small number names a thing only together with its argument's name."""
    for argument in arguments:
        text = argument.text
        if not text or len(text) > _LONGEST_VALUE or _is_time_limit(argument):
            continue
        yield text if len(text) > _SMALL_NUMBER else f"{argument.name}={text}"


def _telling(arguments: Sequence[Argument]) -> list[Argument]:
    """All but the limits on its run, and the description that goes with a command."""
    has_command = any(argument.is_command for argument in arguments)
    headings = SECOND_HEADINGS if has_command else ()
    return [argument for argument in arguments if not _is_time_limit(argument) and argument.name not in headings]


def _is_time_limit(argument: Argument) -> bool:
    return isinstance(argument.value, Number) and argument.name in RUN_LIMITS


def _shown(argument: Argument, file: str | None) -> str:
    """The argument as it stands in a label."""
    if not argument.text:
        return f"{argument.name}={_shown_data(argument.value)}".removeprefix("=")
    if argument.is_command:
        return _on_one_line(_shown_command(argument))
    if argument.patched:
        headers = list(argument.patched)[:_MOST_PATCHED_FILES]
        return f"… {' … '.join(headers)} …"
    if file and (argument.is_long or argument.is_old_text):
        return f"{argument.name}=…"
    text = _start_of(argument.text) if argument.is_long else argument.text
    text = _on_one_line(text)
    if text == file or not argument.name:
        return text
    return f"{argument.name}={text}"


def _shown_data(value: Any) -> str:
    text = None if is_plan(value) else inline(value)
    if text is not None and has_items(value):
        return f"({text})"
    return text or "…"


def _shown_command(command: Argument) -> str:
    start = _start_of(_without_documents(command.text)) if command.is_long else command.text
    if not _ONLY_A_PREAMBLE.fullmatch(start):
        return start
    longer_start = command.text[: len(start) + _AFTER_PREAMBLE]
    whole_words, _, _ = longer_start.rpartition(" ")
    return f"{whole_words} …"


def _on_one_line(text: str) -> str:
    return " ⏎ ".join(text.splitlines())


def _without_documents(script: str) -> str:
    """The commands that follow a here-document say more than its first lines do."""
    commands = []
    while opening := _OPENS_A_DOCUMENT.search(script):
        closing = f"\n{opening['delimiter']}\n"
        _, _, following = script[opening.end() :].partition(closing)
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
                longest = _START_OF_VALUE if start else _LONGEST_VALUE
                if len(start) + len(piece) > longest:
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
