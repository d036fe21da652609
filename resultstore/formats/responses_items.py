"""Reads the items of OpenAI Responses that are no messages: calls, their outputs, reasoning and the rest."""

from collections.abc import Iterator
from typing import Any

from ..history import Message, Part, Role, Wire
from .blocks import read_media, read_result
from .calls import call_part
from .media import ciphertext_tokens, image_part, media_part, opaque_part

_ARGUMENT_FIELDS = ("arguments", "input", "action", "actions", "operation", "code")
_NEEDED_BY_PROVIDER = frozenset({"additional_tools", "configuration_update", "mcp_list_tools", "tool_search_output"})


def read_item(item: Wire) -> Message:
    kind = item["type"]
    if kind == "reasoning":
        return Message("assistant", _reasoning(item), item)
    if kind == "compaction":
        summary = _encrypted(item)
        summary.reserved = True
        return Message("user", [summary], item, provider_summary=True)
    if kind.endswith("_call_output"):
        return Message("tool", _output(item), item)
    if kind == "image_generation_call":
        return Message("assistant", [image_part(item, (), item.get("result"), "openai")], item)
    if "call_id" in item and (kind.endswith("_call") or kind == "program"):
        return Message("assistant", [_call(item)], item)
    return Message(_role_of(item), [_opaque(item)], item, is_task=_is_task(item))


def _role_of(item: Wire) -> Role:
    if item.get("role") in ("system", "developer"):
        return "system"
    return "tool" if item["type"].endswith(("_output", "_response")) else "assistant"


def _opaque(item: Wire) -> Part:
    part = opaque_part(item, "openai")
    part.call_id = item.get("call_id")
    part.reserved = item["type"] in _NEEDED_BY_PROVIDER
    # An approval that stays without the call that used it up lets the tool run again.
    approval = item.get("id") if item["type"] == "mcp_approval_request" else item.get("approval_request_id")
    part.tie = str(approval) if approval else None
    return part


def _is_task(item: Wire) -> bool:
    """Agents are named by paths, such as /root/worker. A message up that tree is a report, and any other a task."""
    if item["type"] != "agent_message":
        return False
    return not str(item.get("author")).startswith(f"{item.get('recipient')}/")


def _encrypted(item: Wire) -> Part:
    return media_part(item, (), ciphertext_tokens(item["encrypted_content"]))


def _reasoning(item: Wire) -> list[Part]:
    blocks = [*(item.get("summary") or ()), *(item.get("content") or ())]
    parts = [Part("reasoning", "\n".join(block["text"] for block in blocks))]
    if item.get("encrypted_content"):
        parts.append(_encrypted(item))
    return parts


def _call(item: Wire) -> Part:
    kind = item["type"]
    name = item.get("name") or kind.removesuffix("_call")
    call = call_part(name, _arguments(item), item["call_id"])
    call.running = bool(item.get("async")) or kind == "program"
    if kind == "local_shell_call":
        call.link = str(item["call_id"])
    return call


def _arguments(call: Wire) -> Any:
    """Each kind of call has them in a field of its own."""
    for name in _ARGUMENT_FIELDS:
        if call.get(name) is not None:
            return call[name]
    return ""


def _output(item: Wire) -> list[Part]:
    output = item.get("output")
    is_local_shell = item["type"] == "local_shell_call_output"
    call_id = item.get("id" if is_local_shell else "call_id")
    if item["type"] == "shell_call_output":
        return list(_shell_output(item["output"], call_id))
    if isinstance(output, dict):  # a screenshot or a film's frames, which the API never accepts as text
        media = read_media(output, ()) or opaque_part(output, "openai")
        media.kind = "media"
        media.call_id = call_id
        return [media]
    parts = read_result(output, ("output",), call_id)
    parts[0].failed = item.get("status") == "failed"
    if is_local_shell and item.get("call_id"):  # the API's type names its call in `id`, the Agents SDK in `call_id`
        parts[0].link = str(item["call_id"])
    return parts


def _shell_output(runs: list[Wire], call_id: str | None) -> Iterator[Part]:
    for index, run in enumerate(runs):
        failed = _has_failed(run.get("outcome") or {})
        streams = ("stdout", "stderr") if run.get("stderr") else ("stdout",)
        for stream in streams:
            at = ("output", index, stream)
            yield Part("result", run.get(stream) or "", (at,), call_id=call_id, failed=failed)


def _has_failed(outcome: Wire) -> bool:
    has_timed_out = "exit_code" not in outcome
    return has_timed_out or bool(outcome["exit_code"])
