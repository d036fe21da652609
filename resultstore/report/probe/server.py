"""One question to a server that speaks Chat Completions."""

import os
import re
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import openai

from ...errors import ContextOverflow, InvalidInput, ResultStoreError
from ...formats import input_tokens, read_message
from ...formats.overflow import read_overflow

# The SDK follows Retry-After, or else doubles its wait up to 8 s. Twelve tries outlast a limit that is per minute.
_RATE_LIMIT_RETRIES = 12
_THINKING = re.compile(r"\A.*</think>|\A\s*<think>.*", re.DOTALL)
_LONGEST_ERROR = 300  # characters; a wrong URL may answer with a whole web page


class Reply(NamedTuple):
    text: str
    unfinished: bool
    input_tokens: int | None


def key_for(base_url: str) -> str | None:
    """A key that happens to be in the environment for OpenAI must not reach another company's server."""
    meant_for = urlsplit(os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com").hostname
    may_have_it = urlsplit(base_url).hostname in (meant_for, "localhost", "127.0.0.1", "::1")
    return os.environ.get("RESULTSTORE_PROBE_KEY") or (os.environ.get("OPENAI_API_KEY") if may_have_it else None)


class Server:
    def __init__(self, base_url: str, model: str, max_output: int) -> None:
        # A local server takes any key, but the SDK insists on one.
        self.client = openai.AsyncOpenAI(base_url=base_url, api_key=key_for(base_url) or "none")
        self._options: dict[str, Any] = {"model": model, "max_tokens": max_output, "temperature": 0}

    async def ask(self, prompt: str) -> Reply:
        """Raises `ContextOverflow` if the server finds the prompt too long. A failure is never scored as a miss."""
        try:
            completion = await self._complete(prompt)
        except (openai.OpenAIError, ValueError) as error:
            said = str(error)[:_LONGEST_ERROR]
            if read_overflow(error):
                raise ContextOverflow(said) from None
            raise ResultStoreError(f"The request to {self.client.base_url} failed: {said}") from None
        reply = _read_reply(completion)
        if reply is None:
            said = str(completion)[:_LONGEST_ERROR]
            raise ResultStoreError(f"{self.client.base_url} did not answer with a chat completion: {said}")
        return reply

    async def _complete(self, prompt: str) -> Any:
        client = self.client
        while True:
            options = self._options
            try:
                return await client.chat.completions.create(messages=[{"role": "user", "content": prompt}], **options)
            except openai.RateLimitError as error:
                if client is not self.client or error.code == "insufficient_quota":
                    raise
                client = self.client.with_options(max_retries=_RATE_LIMIT_RETRIES)
            except openai.BadRequestError as error:
                adapted = _adapted(options, str(error))
                if adapted == options or read_overflow(error):
                    raise
                self._options = adapted


def _read_reply(completion: Any) -> Reply | None:
    """None for a failure that came with status 200, as gateways send them."""
    try:
        choice = completion.choices[0]
        parts = read_message({"role": "assistant", "content": choice.message.content or ""}, 0).parts
    except (AttributeError, LookupError, TypeError, InvalidInput):
        return None
    if choice.finish_reason == "error":
        return None
    text = _THINKING.sub("", "".join(part.text for part in parts if part.kind == "assistant"))
    text = text.strip().encode(errors="replace").decode()  # a lone surrogate cannot be saved
    return Reply(text, choice.finish_reason == "length", input_tokens(completion.usage))


def _adapted(options: dict[str, Any], refusal: str) -> dict[str, Any]:
    """Reasoning models refuse `max_tokens` and `temperature`, which other servers need."""
    options = dict(options)
    if "max_completion_tokens" in refusal and "max_tokens" in options:
        options["max_completion_tokens"] = options.pop("max_tokens")
    elif "temperature" in refusal:
        options.pop("temperature", None)
    return options
