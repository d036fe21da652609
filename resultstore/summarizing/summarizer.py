"""Asking for a summary within a window, a budget and a time limit."""

import contextvars
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..errors import InvalidInput
from ..events import Events
from ..formats.asking import NoAnswer
from ..formats.overflow import Overflow, read_overflow
from ..formats.windows import window_of
from ..history import Note
from ..tokens import Counter
from .background import awaited, reason_for, within
from .client import OpenAISummarizer
from .prompt import Entry, cleaned, transcripts, write_prompt

_UNKNOWN_WINDOW = 16_000  # tokens; a refusal teaches us a smaller one
_USABLE = 0.8  # of a window, since its tokens are estimated
_ANSWERS_PER_WINDOW = 6  # an answer gets a sixth of a window at most, which leaves room for the transcript
_LEAST_ROOM = 150  # tokens for a part of the transcript
_LEAST_ANSWER = 64  # tokens
_MOST_PARTS = 4  # each is a call to the model, and all share one time limit
_ATTEMPTS = 3  # each with a smaller window than the last


class Summarizer:
    def __init__(
        self,
        ask: Callable[..., Any],
        session_window: Callable[[], int],
        timeout: float,
        counter: Counter,
        events: Events,
    ) -> None:
        if not callable(ask):
            raise InvalidInput(f"summarizer must be an OpenAISummarizer or a function, not a {type(ask).__name__}")
        self._ask = ask
        self._session_window = session_window
        self._timeout = timeout
        self._counter = counter
        self._events = events
        self._learned: int | None = None

    def __call__(self, notes: list[Note], focus: str | None, max_tokens: int, originals: list[str]) -> str:
        """Checked prose, or "" with a warning."""
        entries = cleaned(notes)
        if not entries:
            return ""
        deadline = time.monotonic() + self._timeout
        summarize = partial(self._summarize, entries, focus, max_tokens, originals, deadline)
        try:
            return within(self._timeout, summarize, contextvars.copy_context())
        except Exception as error:
            reason = reason_for(error)
        self._events.warn("summary_failed", f"The digest has no summary of these turns: {reason}", reason=reason)
        return ""

    def _summarize(
        self, entries: list[Entry], focus: str | None, max_tokens: int, originals: list[str], deadline: float
    ) -> str:
        from .checking import checked
        from .source import Source

        source = Source([focus or "", *originals])
        window = self._learned or self._window()
        attempts = _ATTEMPTS
        while True:
            longest_answer = min(max(max_tokens, _LEAST_ANSWER), window // _ANSWERS_PER_WINDOW)
            parts = self._parts(entries, focus, max_tokens, window, longest_answer)
            summaries: list[str] = []
            left = max_tokens
            try:
                for part in parts:
                    parts_left = len(parts) - len(summaries)
                    share = min(left // parts_left, longest_answer)
                    prompt = write_prompt(part, focus, share)
                    with_slack = max(2 * share, _LEAST_ANSWER)  # the check cuts it to its share, in whole sentences
                    answer = self._answer(prompt, min(with_slack, longest_answer), deadline)
                    summaries.append(checked(answer, source, share, self._counter))
                    left -= self._counter.text(summaries[-1]) + 1
            except Exception as error:
                overflow = read_overflow(error)
                attempts -= 1
                if overflow is None or not attempts:
                    raise
                fits = _likely_window(overflow, sent=self._counter.text(prompt))
                window = self._learned = min(fits, int(_USABLE * window))
                continue
            if not any(summaries):
                raise NoAnswer("the answer was empty, or none of it passed the check")
            return "\n".join(filter(None, summaries))

    def _parts(
        self, entries: list[Entry], focus: str | None, max_tokens: int, window: int, longest_answer: int
    ) -> list[str]:
        """The transcript, in parts that each fit the window beside the prompt and an answer."""
        frame = self._counter.text(write_prompt("", focus, longest_answer))
        room = int(_USABLE * window) - frame - longest_answer
        if room < _LEAST_ROOM:
            raise NoAnswer(f"a window of {window:,} tokens is too small")
        answers_that_fit = max(max_tokens // _LEAST_ANSWER, 1)
        return transcripts(entries, min(answers_that_fit, _MOST_PARTS), room, self._counter)

    def _window(self) -> int:
        known = None
        if isinstance(self._ask, OpenAISummarizer):
            known = self._ask.window or window_of(self._ask.model)
        return known or min(self._session_window(), _UNKNOWN_WINDOW)

    def _answer(self, prompt: str, max_tokens: int, deadline: float) -> str:
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        is_ours = isinstance(self._ask, OpenAISummarizer)
        answer = self._ask(prompt, max_tokens, seconds) if is_ours else self._ask(prompt)
        answer = awaited(answer, seconds)
        if not isinstance(answer, str | None):
            raise NoAnswer(f"the answer was a {type(answer).__name__}, not text")
        return answer or ""


def _likely_window(overflow: Overflow, sent: int) -> int:
    """In our own estimate of tokens, after a prompt of `sent` was refused."""
    if not overflow.limit:
        return sent // 2
    counted = max(overflow.size or 0, sent)  # the provider may count more than we do
    return overflow.limit * sent // counted
