"""Every setting and its default."""

import re
from collections.abc import Collection, Mapping

import msgspec

from .errors import InvalidInput

DEFAULT_WINDOW = 128_000
"""For a model that is not named or not known: the smallest window of the current hosted models."""

_SKILL_TOOL = re.compile(r"(?:.*[_.:/-])?load_skill")  # an MCP client puts the server's name in front


class _Default(int):
    """A limit that the user has not set. Only such a one is lowered for a small window."""


def is_default(limit: int) -> bool:
    return isinstance(limit, _Default)


class Policy(msgspec.Struct, frozen=True, kw_only=True):
    max_result_bytes: int = _Default(50_000)
    """A larger result is stored and replaced by a stub. A small window lowers the default."""

    tool_limits: Mapping[str, int | None] = {}
    """Tool name -> its own limit in bytes, or None for no limit."""

    max_message_bytes: int = _Default(200_000)
    """Shared by all results that answer one assistant turn. A small window lowers the default."""

    preview_bytes: int = 2000
    """The most that a stub shows of its result."""

    max_stored_bytes: int = 2**30
    """A larger result is refused with `LimitExceeded`."""

    pinned_tools: Collection[str] = ()
    """Tools whose results are instructions: never offloaded, cleared or summarised. `load_skill` is one too."""

    compact_at: int | None = None
    """The context size in tokens that starts a compaction. None derives it from the window."""

    compact_tool: bool = False
    """Give the model a third tool, by which it asks for a compaction and leaves itself a note."""

    model_notes: bool = True
    """Ask the agent's own model for notes before a compaction, where we hold the call to it. These are paid calls."""

    summary_timeout: float = 120.0
    """Seconds that the model has for its notes, or a summariser for its summary."""

    add_cache_control: bool = True
    """`wrap_model` turns Anthropic's prompt cache on for a request that sets no `cache_control` of its own."""

    exact_tokens: bool = False
    """Count with tiktoken's o200k_base, whose first use downloads a vocabulary."""

    max_prefix_tokens: int | None = None
    """A cap on instructions plus tool schemas. Passing it is an error."""

    max_results_tokens: int | None = None
    """A cap on all tool results in the context. Passing it starts a compaction."""

    max_history_tokens: int | None = None
    """A cap on everything after the fixed prefix. Passing it starts a compaction."""

    reserve_recent_tokens: int | None = None
    """The newest turns that a compaction leaves whole. None derives it from the window."""

    reserve_output_tokens: int = 0
    """Kept free for the reply, for servers whose window holds input and output together."""

    def __post_init__(self) -> None:
        for field in msgspec.structs.fields(self):
            if field.type in (int, int | None):
                require_count(field.name, getattr(self, field.name), optional=field.type is not int)
        if not isinstance(self.summary_timeout, int | float):
            raise InvalidInput(f"summary_timeout must be a number of seconds, not {self.summary_timeout!r}")
        if not isinstance(self.tool_limits, Mapping):
            raise InvalidInput(f"tool_limits must be a dict of tools' names and limits, not {self.tool_limits!r}")
        for tool, limit in self.tool_limits.items():
            require_count(f"tool_limits[{tool!r}]", limit, optional=True)
        if isinstance(self.pinned_tools, str):
            raise InvalidInput(f"pinned_tools takes a collection of names: ({self.pinned_tools!r},)")
        msgspec.structs.force_setattr(self, "tool_limits", dict(self.tool_limits))
        msgspec.structs.force_setattr(self, "pinned_tools", tuple(self.pinned_tools))

    @property
    def pinned(self) -> "PinnedTools":
        return PinnedTools(self)


class PinnedTools:
    """The tools that the user has pinned, and the one that loads skills unless it was given a limit."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy

    def __contains__(self, tool: object) -> bool:
        if tool in self._policy.pinned_tools:
            return True
        return tool not in self._policy.tool_limits and bool(_SKILL_TOOL.fullmatch(str(tool)))


def require_count(name: str, value: object, *, optional: bool = False) -> None:
    if optional and value is None:
        return
    if not isinstance(value, int) or isinstance(value, bool) or value < 0:
        raise InvalidInput(f"{name} must be a whole number, zero or more, not {value!r}")
