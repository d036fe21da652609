"""Decides which tools are declared, and turns the model's calls back into real ones."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, Literal

import msgspec

from ..errors import InvalidInput
from ..events import Event, Events
from ..formats.tools import (
    ToolCall,
    as_dict,
    convert_tool,
    parse_arguments,
    read_call,
    read_tool,
    require_format,
    tool_name,
    write_result,
)
from ..history import Wire
from ..policy import DEFAULT_WINDOW, require_count
from ..reading import TOOLS
from ..tokens import estimate
from .bridge import CALL, CALL_PARAMETERS, DEFAULT_LIMIT, SEARCH, SEARCH_PARAMETERS, bridge_specs, write_definitions
from .groups import describe_groups
from .index import Index, Spec
from .skills import LOAD_SKILL
from .validation import find_problem

# Stubs, digests and the list of skills tell the model to call these.
_ALWAYS_DECLARED = {LOAD_SKILL, *(tool["name"] for tool in TOOLS)}
_LONGEST_QUOTED = 100  # characters of a name that the model made up


class ResolvedCall(msgspec.Struct, frozen=True):
    """A checked call. It unpacks as `name, arguments`."""

    name: str
    arguments: Any
    answer: str | None = None
    """Set for a search, which the catalog answers itself: there is nothing to dispatch."""

    def __iter__(self) -> Iterator[Any]:
        return iter((self.name, self.arguments))


class ToolCatalog:
    """Declares `tool_search` and `tool_call` in place of most of `tools`. It holds no state of any conversation.

    eager: tools that stay declared, by name or by a test of the tool's dict. `tool_call` never reaches them.
    disabled: names of tools that are not declared, found or resolved.
    mode: "auto" defers when the definitions take more than `defer_at` of `window` tokens.
    """

    def __init__(
        self,
        tools: Iterable[object],
        *,
        eager: Collection[str] | Callable[[Wire], bool] = (),
        disabled: Collection[str] = (),
        mode: Literal["auto", "always", "never"] = "auto",
        window: int = DEFAULT_WINDOW,
        defer_at: float = 0.1,
        on_event: Callable[[Event], object] | None = None,
    ) -> None:
        _check_options(mode, window, defer_at)
        eager_names = _names("eager", () if callable(eager) else eager)
        self._is_eager = eager if callable(eager) else lambda tool: tool_name(tool) in eager_names
        self._disabled = _names("disabled", disabled)
        self._events = Events(on_event)

        given = _snapshot(tools)
        self._warn_of_unknown(eager_names | self._disabled, given)
        enabled = _without(given, self._disabled)
        specs, deferrable = self._read(enabled)
        is_worthwhile = bool(deferrable) and _tokens(specs) > defer_at * window
        self._bridged = mode == "always" or (mode == "auto" and is_worthwhile)

        declared = _without(enabled, deferrable) if self._bridged else enabled
        self._direct = _names_of(declared)
        self._schemaless = self._direct - specs.keys()
        if self._bridged:
            declared += self._bridge_to(deferrable)
        self._declared = sorted(declared, key=tool_name)
        self._index = Index(specs)
        self._last_seen = specs

    def tools(self, format: str = "chat") -> list[Wire]:
        """The list to declare, in a provider's format or "mcp": equal copies, every time."""
        require_format(format)
        return [convert_tool(tool, format) for tool in self._declared]

    def search(self, query: str, limit: int = DEFAULT_LIMIT) -> list[str]:
        """Names, best first."""
        if not isinstance(query, str):
            raise InvalidInput(f"query must be text, not {type(query).__name__}")
        require_count("limit", limit)
        return self._index.search(query, limit)

    def resolve(self, call: object) -> ResolvedCall:
        """The real name and checked arguments of any call. A refusal is `InvalidInput`, worded for the model."""
        call = read_call(call)
        name, arguments = call.name, call.arguments
        index = self._index  # `update` may replace it meanwhile, from another thread
        if self._has_no_schema(call) and name not in self._disabled:
            return ResolvedCall(name, arguments)
        if self._bridged and name == SEARCH:
            _check(SEARCH, arguments, SEARCH_PARAMETERS)
            return ResolvedCall(SEARCH, arguments, self._answer(index, arguments))
        if self._bridged and name == CALL:
            name, arguments = self._unwrap(arguments)
        if name in self._disabled:
            raise InvalidInput(f"The tool {name!r} is disabled.")
        advice = f" Use {SEARCH} for current names and definitions." if self._bridged else ""
        if name not in index.specs:
            raise InvalidInput(f"There is no tool {name[:_LONGEST_QUOTED]!r} to call.{advice}")
        _check(name, arguments, index.specs[name]["parameters"], advice)
        return ResolvedCall(name, arguments)

    def run(self, call: object, dispatch: Callable[[str, Any], str]) -> Wire:
        """Answer a call in its own format: with a search, a refusal, or what `dispatch(name, arguments)` returns."""
        call = read_call(call)
        try:
            resolved = self.resolve(call)
        except InvalidInput as refusal:
            return write_result(call, str(refusal), failed=True)
        return write_result(call, resolved.answer or dispatch(resolved.name, resolved.arguments))

    def update(self, tools: Iterable[object]) -> None:
        """Replace all tools, as after a reconnect. Searches and checks follow; the declared list stays as it is."""
        enabled = _without(_snapshot(tools), self._disabled)
        specs, deferrable = self._read(enabled)
        self._schemaless = (self._direct & _names_of(enabled)) - specs.keys()
        reachable = self._direct | deferrable if self._bridged else self._direct
        self._index = Index({name: spec for name, spec in specs.items() if name in reachable})
        self._tell_changes(self._last_seen, specs, reachable)
        self._last_seen = specs

    def _warn_of_unknown(self, named: frozenset[str], tools: list[Wire]) -> None:
        unknown = sorted(named - _names_of(tools))
        if unknown:
            message = f"eager or disabled names no tool: {', '.join(unknown)}"
            self._events.warn("tools_unknown", message, names=unknown)

    def _bridge_to(self, deferred: set[str]) -> list[Wire]:
        """`tool_search` and `tool_call`."""
        for name in (CALL, SEARCH):
            if name in self._direct:
                raise InvalidInput(f"An eager tool cannot be called {name}: rename, defer or disable it")
        self._events.info("tools_deferred", f"Deferred {len(deferred)} tools", names=sorted(deferred))
        return bridge_specs(deferred)

    def _tell_changes(self, before: dict[str, Spec], now: dict[str, Spec], reachable: set[str]) -> None:
        stayed = now.keys() & before.keys()
        changes = {
            "added": sorted(now.keys() - stayed),
            "removed": sorted(before.keys() - stayed),
            "changed": sorted(name for name in stayed if now[name] != before[name]),
            "unreachable": sorted(now.keys() - reachable),
        }
        summary = "; ".join(f"{kind}: {', '.join(names)}" for kind, names in changes.items() if names)
        report = self._events.warn if summary else self._events.info
        report("tools_updated", f"Tools updated, declared list kept ({summary or 'no change'})", **changes)

    def _has_no_schema(self, call: ToolCall) -> bool:
        if call.namespace:  # its members are not known by name, so any such entry may be its namespace
            return bool(self._schemaless)
        return bool(call.name) and call.name in self._schemaless

    def _read(self, tools: Iterable[Wire]) -> tuple[dict[str, Spec], set[str]]:
        """The tools that have a schema, by name, and which of them may be deferred."""
        specs = {}
        deferrable = set()
        for tool in tools:
            spec = read_tool(tool)
            if spec:
                name = spec["name"]
                specs[name] = spec
                if not (name in _ALWAYS_DECLARED or self._is_eager(tool)):
                    deferrable.add(name)
        return specs, deferrable

    def _unwrap(self, outer: Any) -> tuple[str, Any]:
        if isinstance(outer, dict):  # models also send the inner arguments as JSON text, or leave them out
            outer = {**outer, "arguments": parse_arguments(outer.get("arguments"))}
        _check(CALL, outer, CALL_PARAMETERS, ' Send {"name": "...", "arguments": {...}}.')
        # A host that asks before each declared tool would see only `tool_call` here.
        if outer["name"] in self._direct:
            raise InvalidInput(f"Call {outer['name']!r} directly, not through {CALL}.")
        return outer["name"], outer["arguments"]

    def _answer(self, index: Index, request: dict[str, Any]) -> str:
        limit = int(request.get("limit", DEFAULT_LIMIT))
        offset = int(request.get("offset", 0))
        names = index.search(request["query"], limit)
        if not names:
            return f"No tool matches. Try other words. Available: {describe_groups(index.specs)}"
        found = [index.specs[name] for name in names]
        return write_definitions(found, self._direct, offset)


def _check_options(mode: str, window: int, defer_at: float) -> None:
    if mode not in ("auto", "always", "never"):
        raise InvalidInput(f"mode must be auto, always or never, not {mode!r}")
    if not (isinstance(defer_at, int | float) and 0 <= defer_at <= 1):
        raise InvalidInput(f"defer_at is a share of the window, from 0 to 1, not {defer_at!r}")
    require_count("window", window)


def _tokens(specs: dict[str, Spec]) -> int:
    return estimate(json.dumps(list(specs.values()), ensure_ascii=False))


def _names_of(tools: list[Wire]) -> set[str]:
    return set(map(tool_name, tools))


def _without(tools: list[Wire], names: Collection[str]) -> list[Wire]:
    return [tool for tool in tools if tool_name(tool) not in names]


def _check(name: str, arguments: object, schema: dict[str, Any], advice: str = "") -> None:
    problem = find_problem(arguments, schema)
    if problem:
        raise InvalidInput(f"{name} was not run: {problem}.{advice}")


def _names(option: str, names: Collection[str]) -> frozenset[str]:
    listed = list(names)
    if isinstance(names, str) or not all(isinstance(name, str) for name in listed):
        raise InvalidInput(f"{option} takes a list of tool names")
    return frozenset(listed)


def _snapshot(tools: Iterable[object]) -> list[Wire]:
    """A deep copy, so that the caller's later edits cannot move the prefix."""
    wires = [as_dict(tool, "A tool") for tool in tools]
    for name, count in Counter(map(tool_name, wires)).items():
        if name and count > 1:
            raise InvalidInput(f"{count} tools are called {name!r}: give each a prefix, as in server__{name}")
    try:
        return list(json.loads(json.dumps(wires)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"Tool definitions must be JSON: {error}") from None
