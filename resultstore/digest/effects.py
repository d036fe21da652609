"""Guessing what a call sets out to do. The guess ranks and groups the calls, and the digest never states it."""

import re
from collections.abc import Sequence
from typing import Literal

from . import words
from .calls import Argument, writes_file

Effect = Literal["looks", "changes", "unknown"]

_QUOTED = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""")
_HARMLESS_REDIRECTION = re.compile(r"\d?>&\d|\d?> ?/dev/null")
_BETWEEN_COMMANDS = re.compile(r"&&|\|\||[;|\n]")
_EDITS_IN_PLACE = re.compile(r"sed\s+(?:[^\s$`&#]\S*\s+)*(?:-[Enrsuz]*i|--in-place)")  # among its own words
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+")
_START_OF_SCRIPT = 1000  # characters; what follows is usually the text of a file or a message
_VERB_REACH = 3  # words of a command, as in "gh pr create"


def effect_of(tool: str, arguments: Sequence[Argument], file: str | None) -> Effect:
    if writes_file(arguments, file):
        return "changes"
    for argument in arguments:
        if argument.is_command:
            return _effect_of_script(argument.text)
    verbs = _verbs(tool, arguments)
    if verbs & words.CHANGING_VERBS:
        return "changes"
    if is_search(arguments) or (file and verbs & words.READING_VERBS):
        return "looks"
    return "unknown"


def is_search(arguments: Sequence[Argument]) -> bool:
    return any(argument.name in words.SEARCH_FIELDS for argument in arguments)


def _verbs(tool: str, arguments: Sequence[Argument]) -> set[str]:
    """Some tools do many things, and take the verb as an argument."""
    name = next((argument.text for argument in arguments if argument.name in words.VERB_FIELDS), tool)
    return {word.lower() for word in _WORD_OF_A_NAME.findall(name)}


def _effect_of_script(script: str) -> Effect:
    bare = _QUOTED.sub("''", script[:_START_OF_SCRIPT])
    bare = _HARMLESS_REDIRECTION.sub("", bare)
    bare = bare.replace("\\\n", " ")  # the command goes on in the next line
    bare = bare.replace("(", " ")
    commands = [command.strip(")").strip() for command in _BETWEEN_COMMANDS.split(bare)]
    effects = {_effect_of_command(command) for command in commands if command}
    if "changes" in effects:
        return "changes"
    return "looks" if effects == {"looks"} else "unknown"


def _effect_of_command(command: str) -> Effect:
    verbs = command.split()[:_VERB_REACH]
    if _EDITS_IN_PLACE.match(command):
        return "changes"
    shows_something = verbs[0] in words.FILE_PRINTERS or words.LOOKING_COMMAND.match(command)
    if shows_something and ">" not in command:
        return "looks"
    return "changes" if words.CHANGING_VERBS.intersection(verbs) else "unknown"
