"""Reads the parts of a Gemini message: text, calls, their responses and files."""

from ..history import Kind, Location, Part, Wire
from .calls import call_part
from .gemini_spelling import either_field, spelling_in
from .media import audio_tokens, ciphertext_tokens, document_tokens, image_part, media_part, opaque_part, video_tokens
from .wire import as_json, in_base64

_TEXT_FIELDS = ("output", "result", "content", "error")
"""A response that is one of these fields and nothing else says no more than its text."""


def read_part(piece: Wire, at: Location, speaker: Kind) -> list[Part]:
    if either_field(piece, "functionResponse") is not None:
        name = spelling_in(piece, "functionResponse")
        return _read_response(piece[name], (*at, name))
    call = either_field(piece, "functionCall")
    if call is not None:
        parts = [_read_call(call)]
    elif piece.get("text") is not None:
        kind = "reasoning" if piece.get("thought") else speaker
        parts = [Part(kind, piece["text"], (at,))] if piece["text"] else []
    else:
        parts = [_read_attachment(piece, at)]
    signature = in_base64(either_field(piece, "thoughtSignature"))
    if signature:  # it is not known to cover the history, and a call is refused without it: so it is never dropped
        parts.append(Part("reasoning", "", tokens=ciphertext_tokens(signature)))
    return parts


def _read_call(call: Wire) -> Part:
    name = _name_of(call)
    arguments = call.get("args") or {}
    part = call_part(name, arguments, call.get("id") or name)
    part.link = name
    return part


def _read_response(response: Wire, at: Location) -> list[Part]:
    """Ids are optional, so a response without one answers the next call of its name."""
    name = _name_of(response)
    result = Part("result", "", tool=name, call_id=response.get("id") or name, link=name)
    result.running = bool(either_field(response, "willContinue"))
    value = response.get("response")
    if value:
        result.text, place = _text_of(value, (*at, "response"))
        result.at = (place,)
        result.failed = is_failure(value)

    parts = [result]
    for index, piece in enumerate(response.get("parts") or ()):
        parts.append(_read_attachment(piece, (*at, "parts", index)))
    return parts


def _text_of(value: Wire, at: Location) -> tuple[str, Location]:
    """What a function has returned, as text, and where that stands."""
    first = next(iter(value))
    if len(value) == 1 and first in _TEXT_FIELDS and isinstance(value[first], str):
        return value[first], (*at, first)
    return as_json(in_base64(value)), at


def _name_of(call: Wire) -> str:
    if not isinstance(call["name"], str):
        raise TypeError("a function's name must be a string")
    return call["name"]


def is_failure(response: Wire) -> bool:
    return bool(response.get("error"))


def _read_attachment(piece: Wire, at: Location) -> Part:
    if not isinstance(piece, dict):
        raise TypeError("the parts of a function's response must be objects")
    file = either_field(piece, "inlineData") or either_field(piece, "fileData")
    if not file:
        return opaque_part(in_base64(piece), "google")
    # One spelling, so that a message keeps its fingerprint on its way between SDK objects, dicts and JSON.
    media_type = either_field(file, "mimeType") or ""
    data = in_base64(file.get("data"))
    if data:
        data = data.replace("-", "+").replace("_", "/")
        block = {"inlineData": {"mimeType": media_type, "data": data}}
    else:
        block = {"fileData": {"mimeType": media_type, "fileUri": either_field(file, "fileUri")}}
    if media_type.startswith("image"):
        return image_part(block, at, data, "google")
    if media_type.startswith("audio"):
        return media_part(block, at, audio_tokens(data))
    if media_type.startswith("video"):
        return media_part(block, at, video_tokens(data))
    return media_part(block, at, document_tokens(data, "google"))
