"""A result's text as a person would read it: JSON as records, escapes decoded, line numbers and colours gone."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..host import split_host_text
from ..text import without_colours
from .records import parse_at, record_lines

_AS_IT_IS = 100  # characters; so short a result gains nothing from being rewritten

_JSON_START = re.compile(r'\n(?P<label>\S{1,20} )??(?=\{\s*"|\[\s*[{"])')
_MOST_FALSE_STARTS = 8  # each can cost a pass over the rest of the text

_LINE_NUMBER = re.compile(r"\n *(\d{1,6})(?:→|\t|\. |\.?(?=\n))")
_LIST_ITEM = re.compile(r"\n *\d+\. ")
_NUMBERED_BLANK = re.compile(r"\n *\d+\. ?(?=\n|$)")  # a viewer numbers empty lines too, and an author does not
_FEWEST_NUMBERED = 3
_NUMBERED_PERCENT = 70  # of a listing's lines; more than any numbered list inside other text
_TABLE_FILES = (".tsv", ".tab", ".txt", ".dat")

_PROMPT = re.compile(r"(?:\(\S+\) )?(?:\S+[@:].{0,200}?[$#%>]|\$) (?=\S)")  # as in "(venv) ops@box:/app$ "
_LINES_BEFORE_AN_ECHO = 60  # a screenful of the last command's output

_FEWEST_BREAKS = 3  # source code has strings with one or two
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|.)")
_NO_ESCAPE = re.compile(r"""\b[A-Z]:\\|\b[a-z]:\\[^n]|\\[^nrtux"'\\/]""")
_MEANINGS = {"n": "\n", "r": "", "t": "\t", '"': '"', "'": "'", "\\": "\\", "/": "/"}


def readable_lines(text: str, file: str | None = None) -> list[str]:
    """`file` is the file that the result is about, if there is one."""
    text = without_colours(text)
    if len(text) <= _AS_IT_IS and "\\" not in text:
        return text.splitlines()
    if file and not _may_be_table(file, text):
        text = _without_line_numbers(text)
    lines = []
    for line in _lines_and_records(text):
        if "\\n" in line and _is_escaped(line):
            lines += _ESCAPE.sub(_meaning, line).splitlines()
        else:
            lines.append(line)
    return lines


def is_echo(line: str, command: str) -> bool:
    """Whether a terminal shows this line because it was typed, after its prompt."""
    prompt = _PROMPT.match(line)
    if prompt is None:
        return False
    typed = line[prompt.end() :].strip()
    return typed in map(str.strip, command.splitlines())


def first_echo(lines: Sequence[str], command: str) -> int | None:
    first_line, _, _ = command.partition("\n")
    for at, line in enumerate(lines[:_LINES_BEFORE_AN_ECHO]):
        if is_echo(line, first_line):
            return at
    return None


def without_echoed_input(lines: list[str], command: str) -> list[str]:
    """A terminal repeats a command after its prompt, and each further line, as of a here-document, after a ">"."""
    start = first_echo(lines, command)
    if start is None:
        return lines
    unechoed = Counter(map(str.strip, command.splitlines()[1:]))
    # What comes before the echo may be the last command's output, and then the echo stays to divide the two.
    printed = lines[: start + 1] if any(lines[:start]) else []
    for line in lines[start + 1 :]:
        typed = line[1:].strip()
        if line.startswith(">") and unechoed[typed]:
            unechoed[typed] -= 1  # a second copy is the command's own output, as of `diff`
        else:
            printed.append(line)
    return printed


def _lines_and_records(text: str) -> Iterator[str]:
    """JSON may be the whole text, one value a line, or stand between other lines."""
    text = "\n" + text
    done = search_from = false_starts = 0
    while false_starts < _MOST_FALSE_STARTS:
        start = _JSON_START.search(text, search_from)
        if start is None:
            break
        parsed = parse_at(text, start.end())
        if parsed is None or _runs_into_text(text, parsed.end):
            false_starts += 1
            search_from = start.end()
            continue
        yield from text[done : start.start()].splitlines()
        label = start["label"] or ""
        yield from record_lines(parsed.value, label.strip(": "))
        done = search_from = parsed.end
    yield from text[done:].splitlines()


def _runs_into_text(text: str, end: int) -> bool:
    return end < len(text) and not text[end].isspace()


def _may_be_table(file: str, text: str) -> bool:
    """Rows that start with an id and a tab look just like numbered lines, unless those are padded."""
    return file.endswith(_TABLE_FILES) and not text.startswith(" ")


def _without_line_numbers(text: str) -> str:
    text = "\n" + text
    numbers = [int(number) for number in _LINE_NUMBER.findall(text)]
    listing = text
    if text.rstrip().endswith(">"):  # a host may append a reminder
        listing, _ = split_host_text(text)
    most_lines = 100 * len(numbers) >= _NUMBERED_PERCENT * listing.count("\n")
    if _counts_up(numbers) and most_lines and not _is_an_authors_list(text):
        return _LINE_NUMBER.sub("\n", text)
    return text


def _counts_up(numbers: list[int]) -> bool:
    if len(numbers) < _FEWEST_NUMBERED:
        return False
    return all(after == before + 1 for before, after in pairwise(numbers[:_FEWEST_NUMBERED]))


def _is_an_authors_list(text: str) -> bool:
    return bool(_LIST_ITEM.search(text)) and not _NUMBERED_BLANK.search(text)


def _is_escaped(line: str) -> bool:
    """Whether it holds a string's repr, or JSON that was cut short. A Windows path is neither."""
    escapes = line.replace("\\\\", "")
    before, _, _ = escapes.partition("\\n")
    is_quoted = '"' in before or "'" in before
    return is_quoted and escapes.count("\\n") >= _FEWEST_BREAKS and not _NO_ESCAPE.search(escapes)


def _meaning(escape: re.Match[str]) -> str:
    code = escape[1]
    if len(code) > 1:  # "u" and four hexadecimal digits
        return chr(int(code[1:], 16))
    return _MEANINGS.get(code, escape[0])
