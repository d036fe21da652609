"""Reading and writing one message of any format. A message tells its own format by its shape."""

from collections.abc import Sequence
from typing import Any

from xxhash import xxh3_64_intdigest

from ..errors import InvalidInput
from ..history import Edits, Message, Wire
from .dialects import DIALECTS
from .wire import field, plain

_SUPPORTED = "Chat Completions, Responses, Anthropic, Gemini and Bedrock Converse"
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")

_OWN_SPELLING = ("gemini", "converse", "responses")  # Anthropic spells a text message as Chat does


def read_message(message: Any, index: int) -> Message:
    try:
        return _read(message)
    except RecursionError:
        raise InvalidInput(f"Message {index} cannot be read: it is nested too deeply, or holds itself.") from None
    except KeyError as error:
        raise InvalidInput(f"Message {index} cannot be read: it lacks the field {error}.") from None
    except (TypeError, AttributeError, ValueError) as error:
        raise InvalidInput(f"Message {index} cannot be read: {error}.") from None


def read_instructions(system: Any) -> Message:
    """The `system`, `instructions` or `system_instruction` of a request."""
    system = plain(system)
    if isinstance(system, dict) and "type" not in system:  # Gemini's: a content, or one part
        wire = {"role": "system", "parts": system.get("parts", [system])}
    else:
        wire = {"role": "system", "content": system}
    try:
        return read_message(wire, 0)
    except InvalidInput:
        raise InvalidInput("system must be text or a list of text blocks") from None


def is_instruction(message: Any) -> bool:
    return field(message, "role") in ("system", "developer")


def fingerprint(message: Message) -> int:
    """Equal for messages that say the same, however they are spelled on the wire."""
    fields: list[str] = [message.role]
    for part in message.parts:
        if part.in_fingerprint:
            tool = part.tool if part.kind == "call" else ""
            fields += (part.kind, tool, part.call_id or "", part.text)
    return xxh3_64_intdigest("\0".join(fields).encode("utf-8", "surrogatepass"))


def spelling(message: Message) -> tuple[str, str, bool]:
    """Its role, and all that `own_message` takes from it."""
    return message.role, message.format, _has_reasoning_field(message)


def edited(message: Message, edits: Edits) -> Wire:
    """A copy of the wire message in which each edited part has its new text, or is gone."""
    return DIALECTS[message.format].edited(message, edits)


def own_message(
    text: str, role: str, like: Sequence[Message], cache_marker: Wire | None = None, *, in_blocks: bool = False
) -> Wire:
    """A message of ours, from the "user" or the "assistant", that can stand among the messages `like`."""
    format = next((message.format for message in like if message.format in _OWN_SPELLING), "chat")
    wire = DIALECTS[format].text_message(role, text, cache_marker, in_blocks)
    if role == "assistant" and any(map(_has_reasoning_field, like)):
        wire["reasoning_content"] = ""  # DeepSeek refuses a reply without it
    return wire


def user_message(text: str) -> Wire:
    """As Chat Completions, Responses and Anthropic all spell it."""
    return DIALECTS["chat"].text_message("user", text)


def _has_reasoning_field(message: Message) -> bool:
    return message.wire.get("reasoning_content") is not None


def _read(original: Any) -> Message:
    wire = plain(original)
    if not isinstance(wire, dict):
        raise TypeError(f"it is a {type(original).__name__}, not a dict or an SDK object")
    if _is_plain_chat(wire):
        return _checked(DIALECTS["chat"].read(wire))
    if wire.get("role") is None and wire.get("type") in _LANGCHAIN_TYPES:
        raise TypeError("it is the dump of a LangChain message; pass the message itself")
    for dialect in DIALECTS.values():
        if dialect.claims(wire):
            message = dialect.read(wire)
            message.format = dialect.name
            return _checked(message)
    raise TypeError(_unknown(wire))


def _is_plain_chat(wire: Wire) -> bool:
    """Most messages are. The other formats all show in a type, in parts, in blocks or in a system message's fields."""
    if wire.get("role") == "system":
        return len(wire) == 2 and isinstance(wire.get("content"), str)
    has_no_mark = "type" not in wire and "parts" not in wire and not isinstance(wire.get("content"), list)
    return has_no_mark and wire.get("role") in ("assistant", "tool", "user")


def _checked(message: Message) -> Message:
    has_unread_parts = "parts" in message.wire and not message.parts and message.format != "gemini"
    if has_unread_parts:
        raise TypeError(_unknown(message.wire))
    for part in message.parts:
        if not isinstance(part.text, str):
            raise TypeError(f"its text must be a string, not {type(part.text).__name__}")
        if part.call_id is not None:
            part.call_id = str(part.call_id)
    return message


def _unknown(wire: Wire) -> str:
    fields = ", ".join(map(str, wire))
    return f"its role is {wire.get('role')!r:.40} and its fields are {fields:.120}, as in none of {_SUPPORTED}"
