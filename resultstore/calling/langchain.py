"""`prepare` on LangChain's own messages."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from ..engine import Engine, Request
from ..engine.request import as_list
from ..formats.mirror import Mirror


def are_langchain(messages: Iterable[Any]) -> bool:
    return any(hasattr(kind, "lc_id") for kind in set(map(type, messages)))


class LangChainRequests:
    """A message that is left alone comes back as the same object, and an edited one keeps its id and artifact."""

    def __init__(self) -> None:
        from ..formats.langchain import ToolSchemas

        self._mirror = Mirror()
        self._schema = ToolSchemas()

    def prepare(self, engine: Engine, request: Request) -> list[Any]:
        from ..formats.langchain import TRANSLATION, as_messages, system_text

        reflection = self._mirror.reflect(as_messages(list(request.messages)), TRANSLATION)
        tools = request.tools and [self._schema(tool) for tool in as_list(request.tools, "tools")]
        system = system_text(request.system)
        request = replace(request, messages=reflection.history(), tools=tools, system=system, is_mirrored=True)
        prepared = engine.prepare(request)
        # `record_usage` and `recover` know a request by the list that the caller was given.
        prepared.messages = self._mirror.restore(reflection, prepared.messages, TRANSLATION)
        return prepared.messages
