"""The one object that users hold. It wires the parts together and has no logic of its own."""

import functools
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast, overload

from . import budget, traces
from .calling import LangChainRequests, OwnTools, are_langchain, wrap_model
from .compaction import COMPACT_ANSWER, COMPACT_TOOL
from .engine import CompactNow, Engine, Request
from .engine.request import as_list
from .errors import InvalidInput
from .events import Event, Events
from .formats import Format, cache_use, check_format, input_tokens
from .formats.ollama import is_from_ollama
from .formats.overflow import read_overflow
from .formats.tools import ToolCall, function_call, write_result, write_tool
from .loops import in_thread
from .policy import Policy
from .reading import TOOLS, Reader
from .storage import Store, decode
from .summarizing import Summarizer
from .tokens import Counter

if TYPE_CHECKING:
    from .report import Report

F = TypeVar("F", bound=Callable[..., Any])
P = ParamSpec("P")
T = TypeVar("T")


class Session:
    """One conversation of one user. The same `id` and `root` reopen it, in any process."""

    def __init__(
        self,
        id: str | None = None,
        *,
        root: str | os.PathLike[str] | None = None,
        window: int | None = None,
        model: str | None = None,
        policy: Policy = Policy(),  # noqa: B008 (frozen)
        summarizer: Callable[[str], Any] | None = None,
        redact: Callable[[str], str] | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        """
        Args:
            id: Any string. None makes a fresh random one.
            root: A folder, or an s3://, gs:// or az:// URL. By default RESULTSTORE_ROOT, else the user's data folder.
            window: The input tokens that the model accepts. By default that of `model`, else 128,000.
            model: A model's name, to look its window up.
            policy: Limits and budgets.
            summarizer: An `OpenAISummarizer`, or any function from text to text, sync or async.
            redact: Runs on all text before it is stored, previewed or summarised.
            on_event: Told of every offload, compaction and warning.
        """
        if id is not None and not isinstance(id, str):
            raise InvalidInput(f"A session's id must be a string, not {type(id).__name__}")
        if not isinstance(policy, Policy):
            raise InvalidInput(f"policy must be a Policy, not {type(policy).__name__}")
        _require_function("redact", redact)
        _require_function("on_event", on_event)
        self.id = os.urandom(16).hex() if id is None else id
        self.policy = policy
        self._events = Events(on_event, self.id)
        self._store = Store(root, self.id)
        self._counter = Counter(exact=policy.exact_tokens)
        summarize = None
        if summarizer is not None:
            summarize = Summarizer(summarizer, lambda: self.window, policy.summary_timeout, self._counter, self._events)
        self._engine = Engine(
            self._store,
            policy,
            self._counter,
            self._events,
            window=window,
            model=model,
            redact=redact,
            summarize=summarize,
        )
        self._langchain: LangChainRequests | None = None
        tools = [*TOOLS, COMPACT_TOOL] if policy.compact_tool else TOOLS
        self._tools = {tool["name"]: tool for tool in tools}

    @functools.cached_property
    def _reader(self) -> Reader:
        return Reader(self._store, budget.ANSWER_BYTES)

    @property
    def window(self) -> int:
        """The input tokens that a request may take. The first look-up by model takes most of a second."""
        return self._engine.windows.window()

    @window.setter
    def window(self, tokens: int) -> None:
        self._engine.windows.set(tokens)

    @property
    def context_tokens(self) -> int:
        """The size of the last prepared request: the provider's figure once it is recorded, else an estimate."""
        return self._engine.last_size()

    # Tool results

    @overload
    def wrap_tool(self, function: Callable[P, Any], /) -> Callable[P, Any]: ...
    @overload
    def wrap_tool(
        self, function: Callable[P, Any], /, *, max_bytes: int | None = None, name: str | None = None
    ) -> Callable[P, Any]: ...
    @overload
    def wrap_tool(
        self, /, *, max_bytes: int | None = None, name: str | None = None
    ) -> Callable[[Callable[P, Any]], Callable[P, Any]]: ...
    def wrap_tool(self, function: Any = None, /, *, max_bytes: int | None = None, name: str | None = None) -> Any:
        """Decorate a tool so that a large result is stored and a stub returned. `__wrapped__` is the tool itself."""
        wrap = functools.partial(self._engine.offloader.wrap, max_bytes=max_bytes, name=name)
        return wrap if function is None else wrap(function)

    def offload(self, result: T, tool: str = "", *, max_bytes: int | None = None) -> T | str | list[Any]:
        """The result itself if it is within its limit, else its stub."""
        return self._engine.offloader.offload(result, tool, max_bytes)

    async def aoffload(self, result: T, tool: str = "", *, max_bytes: int | None = None) -> T | str | list[Any]:
        return await self._engine.offloader.aoffload(result, tool, max_bytes)

    # Requests

    def wrap_model(self, create: F, /, *, format: Format | None = None) -> F:
        """An SDK's method, such as `create`, that prepares, declares our tools, records usage and retries overflow.

        `format` is needed only for a function of your own that calls Anthropic.
        """
        check_format(format)
        return cast(F, wrap_model(self._engine, OwnTools(self.tools, self.call_tool), create, format))

    def prepare(
        self, messages: Iterable[Any], tools: Iterable[Any] = (), system: Any = None, format: Format | None = None
    ) -> list[Any]:
        """The list to send in place of `messages`, which is left as it is. `tools` and `system` are only counted."""
        request = Request(as_list(messages, "messages"), tools or (), system)
        return self._prepare(request, format)

    def compact(
        self,
        messages: Iterable[Any],
        focus: str | None = None,
        *,
        tools: Iterable[Any] | None = None,
        system: Any = None,
        format: Format | None = None,
    ) -> list[Any]:
        """Like `prepare`, but compacts now. `focus` says what the next phase needs."""
        request = Request(as_list(messages, "messages"), tools, system, compact=CompactNow(focus))
        return self._prepare(request, format)

    def compact_next(self, focus: str | None = None) -> None:
        """Make the next `prepare` compact, for code that does not hold the history, such as a tool."""
        self._engine.compact_next(CompactNow(focus))

    async def aprepare(
        self, messages: Iterable[Any], tools: Iterable[Any] = (), system: Any = None, format: Format | None = None
    ) -> list[Any]:
        return await in_thread(self.prepare, messages, tools, system, format)

    async def acompact(
        self,
        messages: Iterable[Any],
        focus: str | None = None,
        *,
        tools: Iterable[Any] | None = None,
        system: Any = None,
        format: Format | None = None,
    ) -> list[Any]:
        return await in_thread(self.compact, messages, focus, tools=tools, system=system, format=format)

    def record_usage(self, usage: Any, sent: list[Any] | None = None) -> None:
        """Correct the estimates by a response's usage. `sent` is the list that it answers, by default the last."""
        tokens = input_tokens(usage)
        if not tokens:
            return
        prepared = self._engine.recent.find(sent)
        if prepared:
            self._engine.record(prepared, tokens, cache_use(usage), {}, from_ollama=is_from_ollama(usage))
        else:
            self._events.info("usage_ignored", "A usage belongs to no list that was prepared here", tokens=tokens)

    async def arecord_usage(self, usage: Any, sent: list[Any] | None = None) -> None:
        await in_thread(self.record_usage, usage, sent)

    def recover(self, error: object, sent: list[Any] | None = None) -> bool:
        """Whether `error` is a provider's context overflow. If so, learn from it: the next `prepare` compacts.

        `sent` is the list that was refused, by default the last.
        """
        overflow = read_overflow(error)
        if overflow is None:
            return False
        self._engine.recover(self._engine.recent.find(sent), overflow)
        return True

    def report(self, messages: Iterable[Any], tools: Iterable[Any] = (), system: Any = None) -> "Report":
        """Where the tokens of `messages` go, and what would save some. Nothing is stored or compacted."""
        from .report import build_report

        return build_report(
            messages, tools=tools, system=system, policy=self.policy, window=self.window, counter=self._counter
        )

    # Reading back

    def tools(self, format: str = "chat") -> list[dict[str, Any]]:
        """The schemas of the model's tools. Declare them from the first request on."""
        return [write_tool(tool, format) for tool in self._tools.values()]

    def call_tool(self, name: str, arguments: Mapping[str, Any] | str | None) -> str:
        """Answer a call of one of the model's tools. A bad argument gets an answer too."""
        if self.policy.compact_tool and name == COMPACT_TOOL["name"]:
            return COMPACT_ANSWER
        self._store.touch()
        self._reader.answer_bytes = budget.answer_bytes(self.policy, self.window)
        started = time.time()
        answer = self._reader.call(name, arguments)
        for tool in self._tools:
            if name.endswith(tool):  # the name as given is the model's text, which no span may hold
                traces.read_back(self.id, started, tool, answer)
        return answer

    async def acall_tool(self, name: str, arguments: Mapping[str, Any] | str | None) -> str:
        return await in_thread(self.call_tool, name, arguments)

    def answer(self, call: object) -> dict[str, Any] | None:
        """The result for a call of one of the model's tools, in the call's own format. None for anything else."""
        own = self._own_call(call)
        if own is None:
            return None
        return write_result(own, self.call_tool(own.name, own.arguments))

    async def aanswer(self, call: object) -> dict[str, Any] | None:
        own = self._own_call(call)
        if own is None:
            return None
        return write_result(own, await self.acall_tool(own.name, own.arguments))

    def get(self, handle: str) -> str | bytes:
        """The whole original: bytes if it was bytes, else text. A structured result comes back as JSON text."""
        blob = self._store.open(handle)
        return blob.read() if blob.form == "bytes" else decode(blob.read())

    def delete(self) -> None:
        """Remove all that the session has stored."""
        self._engine.notes.close()
        self._store.delete()
        self._reader.forget()
        self._engine.forget()
        self._langchain = None

    def _own_call(self, item: object) -> ToolCall | None:
        call = function_call(item)
        return call if call and call.name in self._tools and not call.namespace else None

    def _prepare(self, request: Request, format: Format | None) -> list[Any]:
        check_format(format)  # a message tells its own, so that is all there is to do with it
        if "langchain_core" not in sys.modules or not are_langchain(request.messages):
            return self._engine.prepare(request).messages
        self._langchain = self._langchain or LangChainRequests()
        return self._langchain.prepare(self._engine, request)


def _require_function(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise InvalidInput(f"{name} must be a function, not {type(value).__name__}")
