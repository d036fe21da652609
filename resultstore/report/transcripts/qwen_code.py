"""Qwen Code's log: a tree of records, each with one Gemini message."""

from functools import partial

from ...formats import read_message
from ...history import Wire
from .records import Record, blaming, chained_lines
from .transcript import Transcript

_MESSAGE_TYPES = ("user", "assistant", "tool_result")
_TYPE_OF_ROLE = {"assistant": "assistant", "tool": "tool_result"}


def recognises(value: Wire) -> bool:
    match value:
        case {"type": kind, "uuid": _, "message": {"parts": list()}}:
            return kind in _MESSAGE_TYPES
    return False


def read(records: list[Record]) -> Transcript:
    branch = _branch(records)
    transcript = Transcript(write=partial(_write, branch[-1].value))
    previous: Wire = {}
    for record in branch:
        value = record.value
        with blaming(record):
            match value:
                case {"subtype": "chat_compression", "systemPayload": {"compressedHistory": list(carried)}}:
                    for index, message in enumerate(carried):
                        read_message(message, index)
                    transcript.restart(carried)
                    previous = {}
                case {"type": kind, "message": _} if kind in _MESSAGE_TYPES:
                    _add(transcript, value, previous)
                    previous = value
    left_out = _count_messages(records) - _count_messages(branch)
    if left_out:
        transcript.notes.append(f"Left out as abandoned branches: {left_out:,} of its messages.")
    return transcript


def _add(transcript: Transcript, value: Wire, previous: Wire) -> None:
    messages = transcript.messages
    message = {"role": value["message"]["role"], "parts": value["message"]["parts"]}
    read_message(message, len(messages))
    same_record = value["uuid"] == previous.get("uuid")
    more_results = value["type"] == previous.get("type") == "tool_result"  # a reply's results are one message
    if same_record or more_results:
        messages[-1]["parts"] = [*messages[-1]["parts"], *message["parts"]]
    else:
        messages.append(message)
    if value["type"] == "assistant":
        _add_usage(transcript, value)


def _add_usage(transcript: Transcript, reply: Wire) -> None:
    if reply.get("model"):
        transcript.model = str(reply["model"])
    window = int(reply.get("contextWindowSize") or 0)
    transcript.window = window or transcript.window
    sent = len(transcript.messages) - 1
    transcript.add_usage(reply.get("usageMetadata"), sent, reply.get("timestamp"))


def _count_messages(records: list[Record]) -> int:
    return sum(recognises(record.value) for record in records)


def _branch(records: list[Record]) -> list[Record]:
    """The records that lead to the last one. A rewind leaves the others behind."""
    parents: dict[str, str | None] = {}
    newest = None
    for record in records:
        with blaming(record):
            id = record.value.get("uuid")
            if id is None or id in parents:
                continue
            parent = record.value.get("parentUuid")
            # A write that failed leaves a parent that is not in the file; the line before is then the best guess.
            parents[id] = parent if parent is None or parent in parents else newest
            newest = id
    chain = set()
    while newest is not None:
        chain.add(newest)
        newest = parents[newest]
    return [record for record in records if record.value.get("uuid") in chain] or records


def _write(last: Wire, messages: list[Wire]) -> str:
    typed = []
    for at, message in enumerate(messages):
        role = read_message(message, at).role
        typed.append((_TYPE_OF_ROLE.get(role, "user"), message))
    return chained_lines(last, typed)
