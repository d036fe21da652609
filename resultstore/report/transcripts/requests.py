"""Request bodies, one or many, and bare messages."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

from ...errors import InvalidInput
from ...formats import dialect_named, dialect_of_request, is_instruction, read_instructions, read_message
from ...formats.tools import as_dict
from ...history import Wire
from ..prefix_changes import Body
from .foreign import SUPPORTED
from .records import Record, Source, blaming, dump, dump_lines
from .transcript import Context, Transcript

_FIELDS_OF_A_MESSAGE = {"role", "type", "parts"}


def read(source: Source) -> Transcript:
    logged = [record for record in source.records if _is_request(_body(record))]
    if logged:
        is_document = len(source.records) == 1
        return _read_bodies(logged, _dump_document if is_document else dump)
    return _read_messages(source)


def _read_messages(source: Source) -> Transcript:
    messages = [record.value for record in source.records]
    if messages and not any(message.keys() & _FIELDS_OF_A_MESSAGE for message in messages):
        raise InvalidInput(f"it is not a request body or a list of messages. Only {SUPPORTED} can be read.")
    for index, record in enumerate(source.records):
        with blaming(record):
            read_message(record.value, index)
    write = _dump_document if source.is_list else dump_lines
    return Transcript(write=write, contexts=[Context(messages)])


def _dump_document(value: Any) -> str:
    return dump(value, indent=2)


def _inside(value: Wire, *wrappers: str) -> Wire:
    """Proxies and batch files wrap what they log."""
    for name in wrappers:
        if isinstance(value.get(name), dict):
            value = value[name]
    return value


def _body(record: Record) -> Wire:
    return _inside(record.value, "request", "body")


def _is_request(body: Wire) -> bool:
    is_item = "call_id" in body or "role" in body  # a custom tool's call has an "input" too
    return "messages" in body or "contents" in body or ("input" in body and not is_item)


def _usage(record: Record) -> Any:
    response = _inside(record.value, "response", "body")
    return response.get("usage") or response.get("usageMetadata") or record.value.get("usage")


def _read_bodies(logged: list[Record], write: Callable[[Any], str]) -> Transcript:
    last = _body(logged[-1])
    field = dialect_of_request(last).history_field
    transcript = Transcript(write=lambda messages: write({**last, field: messages}), body=last)
    bodies: list[Body] = []
    for record in logged:
        known = bodies[-1].messages if bodies else []
        with blaming(record):
            bodies.append(_add_request(transcript, record, known))
    if not _usage(logged[-1]):
        transcript.forget_sent(-1)
    transcript.tools = list(bodies[-1].tools)
    transcript.system = bodies[-1].system
    transcript.bodies = bodies if len(bodies) > 1 else []
    if dialect_of_request(last).continues_on_server(last):
        transcript.notes.append("The provider holds the earlier turns; only the new items are in this file.")
    return transcript


def _add_request(transcript: Transcript, record: Record, known: list[Wire]) -> Body:
    wire = _body(record)
    body = _checked(wire, known)
    _follow(transcript, body.messages)
    model = dialect_of_request(wire).model(wire)
    transcript.model = str(model) if model else None
    transcript.add_usage(_usage(record), len(body.messages), record.value.get("timestamp"))
    return body


def _checked(wire: Wire, known: list[Wire]) -> Body:
    """Messages that the request before held too are `known` to be readable."""
    dialect = dialect_of_request(wire)
    messages = dialect.history(wire)
    if not (isinstance(messages, list) and isinstance(wire.get("tools") or [], list)):
        raise InvalidInput("its messages and its tools must be lists.")
    for index, message in enumerate(messages):
        is_known = index < len(known) and message == known[index]
        if not is_known:
            read_message(message, index)
    system = dialect.system(wire)
    read_instructions(system)
    # The body of a Converse request has its model in the URL, so it passes for Anthropic's but for its tools.
    if "toolConfig" in wire and "messages" in wire:
        dialect = dialect_named("converse")
    tools = [as_dict(tool, "A tool") for tool in dialect.tools(wire)]
    return Body(messages, tools, system)


def _follow(transcript: Transcript, messages: list[Wire]) -> None:
    """Make `messages` the current context. If they do not extend it, the agent has cut or compacted."""
    before = transcript.messages
    leading = len(list(takewhile(is_instruction, before)))
    old = before[leading:]
    new = messages[leading : len(before)]
    is_extended = len(old) == len(new) and all(map(_same, old, new))
    if not is_extended:
        carried = _end_of(before[-1], messages) or leading
        transcript.restart(messages[:carried])
    transcript.contexts[-1].messages = messages


def _end_of(wanted: Wire, messages: list[Wire]) -> int:
    """How many messages there are up to the last that is this one, or 0."""
    for at in reversed(range(len(messages))):
        if _same(messages[at], wanted):
            return at + 1
    return 0


def _same(one: Wire, other: Wire) -> bool:
    """Equal but for cache markers."""
    return one == other or _meaning(one) == _meaning(other)


def _meaning(wire: Wire) -> list[object]:
    return [(part.kind, part.text, part.call_id) for part in read_message(wire, 0).parts]
