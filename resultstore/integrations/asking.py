"""What the frameworks share in asking the agent's model for notes.

A framework passes each provider's settings through, some under a prefix and some in a nested dict. So settings are
known here by how their names end.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..calling import CannotAsk, Question
from ..formats import dialect_named
from ..formats.anthropic import drops_old_thinking
from ..formats.asking import changed, output_limit, require_cached_turn, require_plain_answer, without_idempotency_key
from ..formats.caching import marked_lifetime
from ..formats.responses import drops_old_reasoning
from ..formats.wire import field
from ..history import Wire

OUTRANKED = "code that runs after resultstore may change the request"
"""It may be a guard that keeps something from the provider, and a question of ours would pass it by."""

WRAPPED = "the model is wrapped, so its settings cannot be checked"
ON_SERVER = "the provider keeps this conversation itself"


def _ending(*names: str) -> re.Pattern[str]:
    return re.compile(rf"(?:\w+_)?(?:{'|'.join(names)})")


_NESTED = _ending(
    "model_kwargs",
    "params",
    "extra_body",
    "extra_args",
    "additional_args",
    "request_args",
    "requests?_fields",
    "output_config",
    "text",
)
_TOOL_CHOICE = _ending("tool_choice")
_FORMAT = _ending("response_format", "output_format", "response_schema", "response_json_schema", "guided_json")
_HOSTED = _ending(
    "mcp_servers", "container", "web_search_options", "search_parameters", "enable_search", "cached_content"
)
_HOSTED_TOOLS = re.compile(r"(?:(?:anthropic|gemini|openai)_)?(?:builtin_|native_)?tools|plugins")
_SERVER_STATE = _ending("previous_response_id", "conversation", "conversation_id", "thread", "use_interactions_api")
_LIMIT = _ending("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")
_THINKING = _ending("thinking", "thinking_config", "thinking_budget", "reasoning", "reasoning_effort")
_STOP = _ending("stop", "stop_sequences")
_CACHE = re.compile(r"(?:anthropic|bedrock)_cache(?:_messages)?|cache|cache_config")


def changes_for(question: Question, model: str, settings: Mapping[str, Any]) -> Wire:
    """The settings that must differ for the question, by name. Raises `CannotAsk`."""
    given = dict(_flattened(settings))

    def named(pattern: re.Pattern[str]) -> list[Any]:
        return [value for name, value in given.items() if pattern.fullmatch(name)]

    if named(_SERVER_STATE):
        raise CannotAsk(ON_SERVER)
    require_plain_answer(
        forces_tool=any(map(forces_tool, named(_TOOL_CHOICE))),
        requires_format=named(_FORMAT) or given.get("format") or "json" in given.get("response_mime_type", ""),
        has_hosted_tool=named(_HOSTED) or named(_HOSTED_TOOLS),
    )
    thinking = next(iter(named(_THINKING)), None)

    def changes_in(holder: Mapping[str, Any]) -> Wire:
        changes: Wire = {}
        for name, value in holder.items():
            if not value:
                continue
            if _LIMIT.fullmatch(name):
                changes[name] = output_limit(value, question, model, thinking)
            elif _STOP.fullmatch(name):
                changes[name] = None
            elif name in ("store", "openai_store") and value is True:
                changes[name] = False
            elif name == "extra_headers":
                changes[name] = without_idempotency_key(value)
            elif _is_nested(name, value):
                changes[name] = changed(value, changes_in(value))
        return changes

    return changes_in(settings)


def claudes_cache_lifetime(settings: Mapping[str, Any]) -> int | None:
    """Pydantic AI and Strands place the cache's markers after us, as these settings tell them to."""
    chosen = [value for name, value in settings.items() if value and _CACHE.fullmatch(name)]
    return marked_lifetime({"ttl": value} if isinstance(value, str) else value for value in chosen)


def forces_tool(choice: object) -> bool:
    return (field(choice, "type") or choice) not in (None, "auto", "none")


def question_messages(question: Question, model: str, view: list[Wire]) -> list[Wire]:
    """What to add to the view, as Chat messages. Raises `CannotAsk`."""
    require_warm_turn(model, view)
    asked: list[Wire] = dialect_named("chat").asking({"model": model, "messages": view}, question)["messages"]
    return asked[len(view) :]


def require_warm_turn(model: str, view: Sequence[Wire]) -> None:
    if drops_old_thinking(model) or drops_old_reasoning({"model": model}):
        require_cached_turn(view)


def _is_nested(name: str, value: object) -> bool:
    return isinstance(value, Mapping) and bool(_NESTED.fullmatch(name))


def _flattened(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        if _is_nested(name, value):
            yield from _flattened(value)
        elif value:
            yield name, value
