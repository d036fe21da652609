"""The middleware that runs after ours, as it does in every deep agent.

A request for notes must have what that middleware adds, or it misses the cache. But the middleware must not see the
question or its answer, nor change the request once we have checked it. So it is given the agent's own request again,
and is stopped where it would call the model. LangChain has no public way to do that.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from langchain.agents.middleware import ModelRequest

from ..calling import CannotAsk
from ..summarizing.background import awaited
from .asking import OUTRANKED

Handler = Callable[[ModelRequest[Any]], Any]

_CALLS_THE_MODEL = ("_execute_model_sync", "_execute_model_async")


class _Stop(BaseException):
    """No `Exception`, which a middleware would answer with a retry or another model."""


def leads_to_middleware(handler: Handler) -> bool:
    return getattr(handler, "__name__", "") not in _CALLS_THE_MODEL


class LaterMiddleware:
    def __init__(self, handler: Handler) -> None:
        """`handler` is the one that LangChain gave us. Raises `CannotAsk` if it is not built as we know it."""
        enclosed = inspect.getclosurevars(handler).nonlocals if inspect.isfunction(handler) else {}
        if "inner" not in enclosed or leads_to_middleware(enclosed.get("handler", handler)):
            raise CannotAsk(OUTRANKED)
        self._chain = enclosed["inner"]
        self._is_async = inspect.iscoroutinefunction(handler)
        self.call_model: Handler = enclosed["handler"]

    def final_request(self, request: ModelRequest[Any], timeout: float) -> ModelRequest[Any]:
        """What the middleware makes of the request. Nothing is sent. Async middleware runs on the caller's loop."""
        reached: list[ModelRequest[Any]] = []

        def stop(final: ModelRequest[Any]) -> NoReturn:
            reached.append(final)
            raise _Stop

        async def stop_async(final: ModelRequest[Any]) -> NoReturn:
            stop(final)

        async def run_async() -> None:
            with suppress(_Stop):
                await self._chain(request, stop_async)

        if self._is_async:
            awaited(run_async(), timeout)
        else:
            with suppress(_Stop):
                self._chain(request, stop)
        if not reached:
            raise CannotAsk("a middleware answers in place of the model")
        return reached[0]
