"""Claude Code's log: a tree of records, in which one response takes several lines."""

from functools import partial
from typing import Any

from ...formats import input_tokens, read_message
from ...history import Wire
from .records import Record, blaming, chained_lines
from .transcript import Transcript

Parents = dict[int, int | None]
"""The position of each node of the tree, and of its parent."""


def recognises(value: Wire) -> bool:
    return value.get("type") in ("user", "assistant") and "message" in value


def read(records: list[Record]) -> Transcript:
    main = [record for record in records if not _is_side_chain(record.value)]
    branch = _branch(main if _count_messages(main) else records)
    reader = _Reader(Transcript(write=partial(_write, branch[-1].value)))
    for record in branch:
        with blaming(record):
            reader.add(record.value)
    left_out = _count_messages(records) - _count_messages(branch)
    if left_out:
        note = f"Left out as side chains, abandoned branches or repeats: {left_out:,} of its messages."
        reader.transcript.notes.append(note)
    return reader.transcript


class _Reader:
    """Joins the lines of one response into one message, and its results into another."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self._reply: Wire = {}
        self._reply_at = -1

    def add(self, value: Wire) -> None:
        subtype = value.get("subtype")
        if subtype == "compact_boundary":
            self.transcript.restart([])
            self._reply = {}
            self._reply_at = -1
        elif subtype == "local_command":
            self._add_user_message(value["content"])
        elif _is_queued(value):
            self._add_user_message(_queued_content(value["attachment"]))
        elif recognises(value) and not value.get("isApiErrorMessage"):
            self._add_message(value)

    def _add_user_message(self, content: Any) -> None:
        messages = self.transcript.messages
        wire = {"role": "user", "content": content}
        read_message(wire, len(messages))
        messages.append(wire)

    def _add_message(self, value: Wire) -> None:
        messages = self.transcript.messages
        wire = {"role": value["type"], "content": value["message"]["content"]}
        role = read_message(wire, len(messages)).role
        reply_has_results = 0 <= self._reply_at < len(messages) - 1
        if role == "assistant":
            self._add_reply(value, wire)
        elif role == "tool" and reply_has_results:
            _extend(messages[self._reply_at + 1], wire)
        else:
            messages.append(wire)
            if value.get("isCompactSummary") and len(self.transcript.contexts) > 1:
                self.transcript.contexts[-1].carried = len(messages)

    def _add_reply(self, value: Wire, wire: Wire) -> None:
        messages = self.transcript.messages
        line = value["message"]
        is_adjacent = self._reply_at == len(messages) - 1
        if _continues(self._reply, line, is_adjacent):
            _extend(messages[self._reply_at], wire)
        else:
            self._reply_at = len(messages)
            messages.append(wire)
        self._reply = line
        _note_usage(self.transcript, value, self._reply_at)


def _continues(reply: Wire, line: Wire, adjacent: bool) -> bool:
    """Results may come between a response's lines. There the id is not enough: a redacted log has only one."""
    if not line.get("id") or line["id"] != reply.get("id"):
        return False
    return adjacent or input_tokens(line.get("usage")) == input_tokens(reply.get("usage"))


def _note_usage(transcript: Transcript, value: Wire, sent: int) -> None:
    """Every line of a response has its usage, but only the last is sure to be complete."""
    message = value["message"]
    if message.get("model") not in (None, "<synthetic>"):
        transcript.model = str(message["model"])
    usage = message.get("usage")
    is_noted = transcript.usage and transcript.usage[-1].sent == sent
    if is_noted and input_tokens(usage):
        transcript.usage.pop()
    transcript.add_usage(usage, sent, value.get("timestamp"))


def _is_queued(value: Wire) -> bool:
    """What arrives in mid-turn is logged only as an attachment."""
    match value:
        case {"type": "attachment", "attachment": {"type": "queued_command"}}:
            return True
    return False


def _queued_content(attachment: Wire) -> Any:
    """Notices of finished tasks and other agents' messages are queued too. They are not the user's words."""
    origin = attachment.get("origin") or {}
    is_human = origin.get("kind", "human") == "human"
    is_prompt = attachment.get("commandMode", "prompt") == "prompt"
    if is_human and is_prompt and not attachment.get("isMeta"):
        return attachment["prompt"]
    text = "\n".join(block.get("text", "") for block in _blocks(attachment["prompt"]))
    text = text.replace("</system-reminder>", "&lt;/system-reminder>")
    return f"<system-reminder>\n{text}\n</system-reminder>"


def _extend(message: Wire, more: Wire) -> None:
    """Anthropic wants a message's results before its text."""
    blocks = _blocks(message["content"]) + _blocks(more["content"])
    message["content"] = sorted(blocks, key=lambda block: block.get("type") != "tool_result")


def _blocks(content: Any) -> list[Wire]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(content or ())


def _write(last: Wire, messages: list[Wire]) -> str:
    return chained_lines(last, [(message["role"], message) for message in messages])


# The tree


def _count_messages(records: list[Record]) -> int:
    return sum(recognises(record.value) for record in records)


def _is_side_chain(value: Wire) -> bool:
    return bool(value.get("isSidechain") or value.get("parent_tool_use_id"))


def _branch(records: list[Record]) -> list[Record]:
    """The records that lead to the newest message, in the order of the file."""
    parents = _parents(records)
    values = [record.value for record in records]
    chain = set()
    leaf = max((at for at in parents if _is_sent(values[at])), default=None)
    while leaf is not None:
        chain.add(leaf)
        leaf = parents[leaf]
    # Parallel calls fork the tree: each result hangs from its own call's line.
    _add_other_lines(chain, parents, values)
    _add_other_results(chain, parents, values)
    return [records[at] for at in sorted(chain)] or records


def _add_other_lines(chain: set[int], parents: Parents, values: list[Wire]) -> None:
    """Of the replies that are in the chain."""
    replies = {_reply_id(values[at]) for at in chain} - {None}
    for at in parents:
        if _reply_id(values[at]) in replies:
            chain.add(at)


def _add_other_results(chain: set[int], parents: Parents, values: list[Wire]) -> None:
    """For the calls in the chain that it does not answer."""
    answered: set[str] = set()
    for at in chain:
        answered |= _answered(values[at])
    for at, parent in parents.items():
        calls = _answered(values[at])
        if parent in chain and calls and calls.isdisjoint(answered):
            chain.add(at)
            answered |= calls


def _parents(records: list[Record]) -> Parents:
    """A record that is repeated counts once."""
    parents: Parents = {}
    positions: dict[str, int] = {}
    previous = None
    for at, record in enumerate(records):
        value = record.value
        with blaming(record):
            is_node = "uuid" in value or recognises(value)
            if value.get("uuid") in positions or not is_node:
                continue
            parent = value.get("parentUuid") or value.get("logicalParentUuid") or ""
            # Logs do name parents that they never recorded; the line before is then the best guess.
            parents[at] = None if _is_root(value) else positions.get(parent, previous)
            positions[value.get("uuid") or f"#{at}"] = at
            previous = at
    return parents


def _is_root(value: Wire) -> bool:
    return value.get("parentUuid", "") is None and value.get("subtype") != "compact_boundary"


def _is_sent(value: Wire) -> bool:
    return recognises(value) or _is_queued(value) or value.get("subtype") in ("compact_boundary", "local_command")


def _reply_id(value: Wire) -> str | None:
    match value:
        case {"type": "assistant", "message": {"id": str(id)}}:
            return id
    return None


def _answered(value: Wire) -> set[str]:
    match value:
        case {"type": "user", "message": {"content": list(blocks)}}:
            return {str(block["tool_use_id"]) for block in blocks if isinstance(block, dict) and "tool_use_id" in block}
    return set()
