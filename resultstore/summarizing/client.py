"""A summariser on the openai package."""

import inspect
import re
from collections.abc import Awaitable
from typing import Any

from ..errors import InvalidInput
from ..formats import dialect_named
from ..formats.asking import read_answer

_REASONING_MODEL = re.compile(r"(?:.*/)?(?:o\d|gpt-(?![34]))")
_ROOM_TO_REASON = 4000  # tokens; `max_completion_tokens` covers the reasoning as well as the answer


class OpenAISummarizer:
    """Summarises with a model on any server that speaks Chat Completions."""

    def __init__(self, client: Any = None, model: str = "gpt-5-mini", *, window: int | None = None) -> None:
        """
        Args:
            client: An `openai.OpenAI` or `openai.AsyncOpenAI`. By default `OpenAI()`, made on first use.
            model: The model's name on that server.
            window: The input tokens that it accepts. By default that of `model`, else learned from its errors.
        """
        if client is not None and not hasattr(client, "chat"):
            raise InvalidInput(f"client must be an openai.OpenAI or AsyncOpenAI, not a {type(client).__name__}")
        if window is not None and (type(window) is not int or window <= 0):
            raise InvalidInput(f"window must be a positive whole number of tokens, not {window!r}")
        self.client = client
        self.model = model
        self.window = window

    def __call__(self, prompt: str, max_tokens: int = 1000, timeout: float = 120.0) -> Any:
        """The answer; with an async client, a coroutine that gives it."""
        if self.client is None:
            import openai

            self.client = openai.OpenAI()
        request = {"model": self.model, "messages": [{"role": "user", "content": prompt}], "timeout": timeout}
        # OpenAI's reasoning models refuse `max_tokens`, which is all that some other servers know.
        if _REASONING_MODEL.match(self.model):
            request["max_completion_tokens"] = max_tokens + _ROOM_TO_REASON
        else:
            request["max_tokens"] = max_tokens
        completion = self.client.chat.completions.create(**request)
        return _awaited_text(completion) if inspect.isawaitable(completion) else _text(completion)


async def _awaited_text(completion: Awaitable[Any]) -> str:
    return _text(await completion)


def _text(completion: Any) -> str:
    from .checking import whole_sentences

    answer = read_answer(dialect_named("chat"), [completion])
    return whole_sentences(answer.text) if answer.is_cut_short else answer.text
