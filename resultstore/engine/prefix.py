"""The fixed part of a request: leading instructions, and the schemas of the tools and of the answer."""

import json
from typing import Any, NamedTuple

from ..formats import plain, read_instructions, read_message, snapshot
from ..tokens import Counter


class Prefix(NamedTuple):
    source: Any
    """A copy of what it was made from, to tell whether the next request has the same."""
    instructions: str
    sizes: dict[str, int]
    tokens: int

    @classmethod
    def of(
        cls, leading: list[Any], tools: list[Any], system: Any, counter: Counter, output_schema: str = ""
    ) -> "Prefix":
        messages = [read_message(message, index) for index, message in enumerate(leading)]
        if system:
            messages.append(read_instructions(system))
        text = "\n".join(part.text for message in messages for part in message.parts)
        sizes = {
            "the system prompt": sum(map(counter.message, messages)),
            "the tool schemas": tool_tokens(tools, counter),
            "the schema of the answer": counter.text(output_schema),
        }
        return cls(snapshot([leading, tools, system, output_schema]), text, sizes, sum(sizes.values()))


def tool_tokens(tools: list[Any], counter: Counter) -> int:
    return sum(counter.text(json.dumps(plain(tool), ensure_ascii=False, default=str)) for tool in tools)
