"""Output. Stored text cannot steer the terminal, and hints meant for a model become commands for a shell."""

import io
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import msgspec

from ..errors import InvalidInput
from ..storage import Store

_CONTROL = re.compile(r"\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ARGUMENT = re.compile(r'(\w+)=("(?:\\.|[^"\\])*"|\d+)')
_SHORT_STUB = re.compile(r"(r_\w+)(: .*, see )read_result")
_STUB_HINT = re.compile(r'(?m)(?<=For more: )read_result\(handle="(\w+)", (.*)\)$')


def write(data: bytes) -> None:
    with open(1, "wb", closefd=False) as output:  # under PYTHONUNBUFFERED, sys.stdout.buffer may write only a part
        output.write(data)


def show(text: str, end: str = "\n") -> None:
    harmless = _CONTROL.sub(lambda found: _escaped(found[0]), text)
    write((harmless + end).encode(errors="backslashreplace"))


def one_line(text: str) -> str:
    return "".join(char if char.isprintable() else _escaped(char) for char in text)


def _escaped(char: str) -> str:
    return ascii(char).strip("'")


def complain(message: str) -> None:
    print(f"resultstore: {one_line(message)}", file=sys.stderr)


@contextmanager
def held_complaints() -> Iterator[None]:
    """They are printed at the end, for another program has the terminal meanwhile."""
    held = io.StringIO()
    try:
        with redirect_stderr(held):
            yield
    finally:
        print(held.getvalue(), end="", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes how much is done. The bar shows only on a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total)
        yield lambda done: bar.update(task, completed=done)


class Hints:
    """Writes commands that reach this session from any directory."""

    def __init__(self, store: Store, name_root: bool) -> None:
        self._place = {"session": store.session_id}
        if name_root:
            self._place["root"] = store.root

    def stub(self, stub: str) -> str:
        if "\n" not in stub:
            return _SHORT_STUB.sub(self._short_stub, stub)
        return _STUB_HINT.sub(self._choices, stub, count=1)

    def answer(self, answer: str) -> str:
        """A page or a list of hits, whose last line may hold the next call's arguments."""
        rest, _, footer = answer.rpartition("\n")
        if not footer.startswith("Next: {"):
            return answer
        arguments = json.loads(footer.removeprefix("Next: "))
        if "handle" in arguments:
            command = self.read(arguments.pop("handle"), arguments)
        else:
            command = self._search(arguments.pop("query"), arguments)
        return f"{rest}\nNext: {command}"

    def read(self, handle: str, arguments: Mapping[str, object]) -> str:
        options = _options({**self._place, **arguments})
        return f"resultstore read {handle} {options}"

    def _search(self, query: str, arguments: Mapping[str, object]) -> str:
        options = _options({**self._place, **arguments})
        return f"resultstore search {options} -- {shlex.quote(query)}"

    def _short_stub(self, stub: re.Match[str]) -> str:
        handle, words = stub.groups()
        return handle + words + self.read(handle, {})

    def _choices(self, call: re.Match[str]) -> str:
        handle, arguments = call.groups()
        first, *others = [{name: json.loads(value)} for name, value in _ARGUMENT.findall(arguments)]
        command = self.read(handle, first)
        for other in others:
            command += f"  # or {_options(other)}"
        return command


def _options(values: Mapping[str, object]) -> str:
    return " ".join(f"--{name} {shlex.quote(str(value))}" for name, value in values.items())
