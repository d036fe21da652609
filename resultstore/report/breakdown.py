"""Counted messages, sorted into kinds, tools and sections of the system prompt."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from ..engine.prefix import tool_tokens
from ..formats.tools import as_dict, parse_arguments, tool_name
from ..history import Message, Part, Wire
from ..host import is_local_command, opens_with_host_text
from ..tokens import Counter
from ..turns import pair_results
from .figures import ToolUse
from .views.tables import KINDS, printable

_KIND_OF = {"instruction": "system", "call": "tool_calls", "result": "tool_results"}
_SECTION_START = re.compile(
    r"^(?:(?P<fence>```)"
    r"|#{1,2} +(?P<heading>\S.*)"
    r"|<(?P<tag>[A-Za-z][\w -]{0,40})>"
    r"|(?:Contents of|--- Context from:) (?P<file>\S+))",  # as Claude Code and Gemini CLI open a context file
    re.MULTILINE,
)


class Section(NamedTuple):
    """A part of the system prompt."""

    name: str
    tokens: int
    is_file: bool


class Answer(NamedTuple):
    """A tool result, and the arguments of its call."""

    result: Part
    arguments: str

    @property
    def tokens(self) -> int:
        return self.result.tokens or 0

    @property
    def label(self) -> str:
        """The tool and its first text argument, which is usually a path, a command or a query."""
        arguments = parse_arguments(self.arguments)
        values = arguments.values() if isinstance(arguments, dict) else ()
        shown = next((value for value in values if isinstance(value, str)), self.arguments)
        return printable(f"{self.result.tool or 'unknown'}: {shown}")


def kind_of(part: Part, message: Message) -> str:
    if part.kind == "user":
        if is_local_command(part.text):
            return "local_commands"
        return "system" if opens_with_host_text(part.text) else "user"
    if part.kind == "media" and (part.bound or message.wire.get("type") == "reasoning"):  # encrypted
        return "reasoning"
    if part.kind == "opaque":
        return "tool_results" if part.call_id or message.role == "tool" else "remainder"
    return _KIND_OF.get(part.kind, part.kind)


def by_kind(messages: Sequence[Message], schemas: int, total: int) -> dict[str, int]:
    """Parts that add up to `total`. Estimates that exceed it all shrink alike."""
    parts = dict.fromkeys(KINDS, 0) | {"tool_schemas": schemas}
    for message in messages:
        for part in message.parts:
            parts[kind_of(part, message)] += part.tokens or 0
    counted = sum(parts.values())
    if counted > total:
        parts = {kind: tokens * total // counted for kind, tokens in parts.items()}
    parts["remainder"] += total - sum(parts.values())
    return parts


def answers(messages: Sequence[Message]) -> list[Answer]:
    call_of = pair_results(messages)
    found = []
    for index, message in enumerate(messages):
        for at, part in enumerate(message.parts):
            if part.kind == "result":
                call = call_of.get((index, at))
                found.append(Answer(part, _text_at(call, messages) if call else ""))
    return found


def _text_at(place: tuple[int, int], messages: Sequence[Message]) -> str:
    index, at = place
    return messages[index].parts[at].text


def by_tool(messages: Sequence[Message], tools: Sequence[Any], counter: Counter) -> list[ToolUse]:
    """Largest first. Results must have been paired with their calls."""
    uses: dict[str, ToolUse] = {}
    for tool in _single_tools(tools):
        name = tool_name(tool) or _kind_of_tool(tool)
        use = uses.setdefault(name, ToolUse(name))
        use.schema_tokens += tool_tokens([tool], counter)
    for part in chain.from_iterable(message.parts for message in messages):
        if not part.tool:
            continue
        use = uses.setdefault(part.tool, ToolUse(part.tool))
        if part.kind == "call":
            use.calls += 1
            use.call_tokens += part.tokens or 0
        else:
            use.result_tokens += part.tokens or 0
    return sorted(uses.values(), key=lambda use: -use.tokens)


def _kind_of_tool(tool: Wire) -> str:
    """For a provider's own, which may have no name. Gemini's has its kind as its only key."""
    return str(tool.get("type") or next(iter(tool), ""))


def _single_tools(tools: Sequence[Any]) -> Iterator[Wire]:
    """Gemini declares many functions in one entry."""
    for tool in tools:
        wire = as_dict(tool, "A tool")
        functions = wire.get("functionDeclarations") or wire.get("function_declarations")
        if isinstance(functions, list):
            yield from ({"functionDeclarations": [function]} for function in functions)
        else:
            yield wire


def system_sections(messages: Sequence[Message], counter: Counter) -> list[Section]:
    """Largest first. Sections with one name count as one."""
    sizes: dict[tuple[str, bool], int] = defaultdict(int)
    for message in messages:
        for part in message.parts:
            if kind_of(part, message) == "system":
                for name, is_file, text in _split_sections(part.text):
                    sizes[printable(name), is_file] += counter.text(text)
    sections = [Section(name, tokens, is_file) for (name, is_file), tokens in sizes.items()]
    return sorted(sections, key=lambda section: -section.tokens)


def _split_sections(text: str) -> Iterator[tuple[str, bool, str]]:
    """Split at headings and opening tags. A context file stays in one piece, whatever its own headings."""
    name = text.lstrip().partition("\n")[0]
    start = 0
    in_code = in_file = False
    for match in _SECTION_START.finditer(text):
        if match["fence"]:
            in_code = not in_code
        elif match["file"] or not (in_code or in_file):
            section = text[start : match.start()]
            if section.strip():
                yield name, in_file, section
            name = match["file"] or match["heading"] or match["tag"]
            start = match.start()
            in_file = bool(match["file"]) or name.startswith("AGENTS.md")
    if text[start:].strip():
        yield name, in_file, text[start:]
