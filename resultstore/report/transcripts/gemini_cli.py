"""Gemini CLI's log: a list of entries with ids, as one JSON document or as a journal of changes to it."""

import uuid
from collections.abc import Iterable
from functools import partial
from itertools import chain, pairwise
from typing import Any

from ...formats import read_message
from ...history import Wire
from .records import Record, blaming, dump, dump_lines
from .transcript import Transcript

Entries = dict[str, Record]
"""By id, in the order of the conversation."""

_ROLES = {"user": "user", "gemini": "model"}  # the other types are notices for the screen
_SUMMARY = "<state_snapshot>"
_SHRUNK = 0.7  # its compaction keeps the newest 30% or so, while dropped thoughts shrink a request by far less


def recognises(value: Wire) -> bool:
    match value:
        case {"sessionId": str(), "projectHash": str()} | {"type": "gemini", "id": _}:
            return True
        case {"sessionId": str(), "messages": [{"type": str()} as first, *_]}:
            return "role" not in first
    return False


def read(records: list[Record]) -> Transcript:
    header = records[0].value if "sessionId" in records[0].value else {}
    transcript = Transcript(write=partial(_write, header))
    entries: Entries = {}
    carried: Entries = {}
    for record in records:
        with blaming(record):
            replaced = _apply(record, entries)
            closed = _before_compaction(replaced, entries)
        if closed:
            _fill_context(transcript, closed, carried)
            carried = dict(entries)
            _restart(transcript, carried)
    _fill_context(transcript, entries, carried)

    if _has_unlogged_compaction(transcript):
        transcript.notes.append("The context shrank where the log shows no compaction: the parts include older turns.")
    return transcript


def _has_unlogged_compaction(transcript: Transcript) -> bool:
    steps = pairwise(transcript.usage)
    return any(now.tokens < _SHRUNK * before.tokens and not now.compacted for before, now in steps)


# The journal


def _apply(record: Record, entries: Entries) -> Entries:
    """Change `entries` as one record says. Returns what they were, if it may be a compaction."""
    replaced: Entries = {}
    match record.value:
        case {"$rewindTo": str(id)}:
            ids = list(entries)
            first = ids.index(id) if id in entries else 0
            for later in ids[first:]:
                del entries[later]
        case {"$patch": dict(patch)}:
            if patch.get("removeIds"):
                replaced = dict(entries)
            _patch(patch, entries)
        case {"$set": {"messages": list(messages)}} | {"sessionId": _, "messages": list(messages)}:
            replaced = dict(entries)
            entries.clear()
            entries.update((message["id"], Record(record.place, message)) for message in messages)
        case {"id": str(id)}:  # an entry is written again each time that it grows
            entries[id] = record
    return replaced


def _patch(patch: Wire, entries: Entries) -> None:
    for update in (patch, *patch.get("updates", ())):
        if update.get("id") in entries:
            _update(entries[update["id"]].value, update)
    for id in patch.get("removeIds", ()):
        entries.pop(id, None)
    for id in patch.get("orderIds", ()):
        if id in entries:
            entries[id] = entries.pop(id)


def _update(entry: Wire, update: Wire) -> None:
    if "content" in update:
        entry["content"] = update["content"]
    results = {}
    for call in update.get("toolCalls", ()):
        if "result" in call:
            results[call["id"]] = call["result"]
    for call in entry.get("toolCalls") or ():
        call["result"] = results.get(call.get("id"), call.get("result"))


def _before_compaction(old: Entries, new: Entries) -> Entries:
    """The context that ended, if a real reply is gone. The new context's entries are logged before the old ones go."""
    if not any(entry.value.get("tokens") for id, entry in old.items() if id not in new):
        return {}
    closed = {}
    for id, entry in old.items():
        if id in new and entry.value.get("type") == "user" and _SUMMARY in _text(entry.value):
            break
        closed[id] = entry
    return closed


# From entries to messages


def _fill_context(transcript: Transcript, entries: Entries, carried: Entries) -> None:
    context = transcript.contexts[-1]
    context.messages = []
    context.carried = 0
    for entry, messages in _messages(entries):
        value = entry.value
        with blaming(entry):
            if value["id"] in carried:
                context.carried = len(context.messages) + 1
            elif value.get("tokens"):
                _add_usage(transcript, value)
        context.messages += messages


def _add_usage(transcript: Transcript, reply: Wire) -> None:
    if reply.get("model"):
        transcript.model = str(reply["model"])
    tokens = reply["tokens"]
    usage = {"promptTokenCount": tokens["input"], "cachedContentTokenCount": tokens.get("cached")}
    transcript.add_usage(usage, len(transcript.messages), reply.get("timestamp"))


def _restart(transcript: Transcript, carried: Entries) -> None:
    groups = [messages for _, messages in _messages(carried)]
    ended = transcript.messages
    ends_in_call = groups and _parts_of(groups[-1][0]["parts"], "functionCall")
    if ends_in_call and ended and _parts_of(ended[-1]["parts"], "functionResponse"):
        ended.pop()  # it compacted between a call and its results, which were first sent in the new context
    transcript.restart(list(chain(*groups)))


def _messages(entries: Entries) -> list[tuple[Record, list[Wire]]]:
    """Each entry that was sent, with its messages."""
    spoken = [entry for entry in entries.values() if str(entry.value.get("type")) in _ROLES]
    found: list[tuple[Record, list[Wire]]] = []
    for entry, following in pairwise([*spoken, Record("", {})]):
        with blaming(following):
            is_answered = _has_results(following.value)
        with blaming(entry):
            if _is_command(entry.value, following.value):
                continue
            messages = _messages_of(entry.value, is_answered)
            for message in messages:
                read_message(message, len(found))
        if messages:
            found.append((entry, messages))
    return found


def _messages_of(entry: Wire, is_answered: bool) -> list[Wire]:
    """Its own message, and after a reply the results that no later entry holds."""
    messages = [{"role": _ROLES[entry["type"]], "parts": _own_parts(entry)}]
    if not is_answered:
        messages.append({"role": "user", "parts": _results(entry)})
    return [message for message in messages if message["parts"]]


def _has_results(entry: Wire) -> bool:
    parts = _parts(entry.get("content"))
    return bool(_parts_of(parts, "functionResponse"))


def _own_parts(entry: Wire) -> list[Wire]:
    parts = _parts(entry.get("content"))
    if _parts_of(parts, "functionCall"):
        return parts
    for call in entry.get("toolCalls") or ():
        fields = {key: call[key] for key in ("id", "name", "args") if key in call}
        parts.append({"functionCall": fields})
    return parts


def _results(entry: Wire) -> list[Wire]:
    """After a patch, each call holds the results of all, so equal lists count once."""
    results: list[list[Wire]] = []
    for call in entry.get("toolCalls") or ():
        result = call.get("result")
        if isinstance(result, str):
            response = {"id": call.get("id"), "name": call["name"], "response": {"output": result}}
            results.append([{"functionResponse": response}])
        elif _parts(result) not in results:
            results.append(_parts(result))
    return [part for result in results for part in result]


def _is_command(entry: Wire, following: Wire) -> bool:
    """A command such as /stats is logged, but not sent. A prompt that starts with a path gets a reply."""
    return entry["type"] == "user" and _text(entry).startswith(("/", "?")) and following.get("type") != "gemini"


def _parts(content: Any) -> list[Wire]:
    """Content is a string, a part, or a list of either."""
    pieces = content if isinstance(content, list) else [content]
    return [{"text": piece} if isinstance(piece, str) else piece for piece in pieces if piece]


def _parts_of(parts: Iterable[Wire], kind: str) -> list[Wire]:
    return [part for part in parts if kind in part]


def _text(entry: Wire) -> str:
    return "".join(part["text"] for part in _parts_of(_parts(entry.get("content")), "text"))


def _write(header: Wire, messages: list[Wire]) -> str:
    stamp = {"timestamp": header["startTime"]} if "startTime" in header else {}
    entries = []
    for message in messages:
        kind = "gemini" if message["role"] == "model" else "user"
        entries.append({"id": str(uuid.uuid4()), **stamp, "type": kind, "content": message["parts"]})
    if "messages" in header:
        return dump(header | {"messages": entries}, indent=2)
    return dump_lines([header, *entries])
