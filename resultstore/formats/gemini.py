"""Gemini's generateContent. Its JSON has camelCase names; google-genai also takes snake_case, so both are read."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..history import Edits, Kind, Location, Message, Part, Role, Wire
from .asking import CannotAsk, Question, Said, changed, listed, output_limit, require_plain_answer, stop_of, text_in
from .calls import ToolCall, call_part, parse_arguments
from .dialect import Dialect
from .media import (
    audio_tokens,
    ciphertext_tokens,
    document_tokens,
    image_part,
    media_part,
    opaque_part,
    video_tokens,
)
from .wire import as_dict, as_json, count, field, in_base64, nested_field, plain

_ROLES: dict[str | None, tuple[Role, Kind]] = {
    None: ("user", "user"),
    "user": ("user", "user"),
    "model": ("assistant", "assistant"),
    "system": ("system", "instruction"),
    "tool": ("user", "user"),
    "function": ("user", "user"),
}
_TEXT_FIELDS = ("output", "result", "content", "error")
"""A response that is one of these fields and nothing else says no more than its text."""
_CONFIG_OF_A_BODY = ("systemInstruction", "system_instruction", "tools", "generationConfig", "cachedContent")
_BEFORE_GEMINI_3 = re.compile(r"gemini-[12]\b")
_BUILT_IN_TOOLS = ("googleSearch", "googleSearchRetrieval", "googleMaps", "codeExecution", "urlContext", "fileSearch")
_CLIENT_TOOLS = ("functionDeclarations", "function_declarations", "computerUse", "computer_use")
_REFUSALS = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


class Gemini(Dialect):
    name = "gemini"
    history_field = "contents"
    call_kinds = ("functionCall",)
    overflow_wordings = (r"exceeds the maximum number of tokens", r"input token count is \d+ but model only supports")

    def claims(self, wire: Wire) -> bool:
        parts = wire.get("parts")
        if parts is None:  # so is a reply that was cut short while the model thought
            return wire.get("role") == "model" and wire.keys() <= {"role", "parts"}
        if not isinstance(parts, list) or wire.get("content") is not None or wire.get("role") not in _ROLES:
            return False
        # Pydantic AI's messages and Vercel's have parts too, but tag each with its kind.
        return all(isinstance(part, dict) and not part.keys() & {"part_kind", "type"} for part in parts)

    def read(self, wire: Wire) -> Message:
        role, speaker = _ROLES[wire.get("role")]
        parts = []
        for index, piece in enumerate(wire.get("parts") or ()):
            parts += _read_part(piece, ("parts", index), speaker)
        if any(part.kind == "result" for part in parts):
            role = "tool"
        return Message(role, parts, wire)

    def text_message(self, role: str, text: str, cache_marker: Wire | None = None, in_blocks: bool = False) -> Wire:
        """Its cache goes by prefix, and has no markers."""
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def edited(self, message: Message, edits: Edits) -> Wire:
        wire = super().edited(message, edits)
        for piece in wire["parts"]:
            response = _get(piece, "functionResponse")
            if response and response.get("parts"):
                _move_text_out_of_attachments(response)
        return wire

    def replacement(self, old: list[Wire], text: str, holder: Any) -> Wire:
        if isinstance(holder, dict):  # a function's response must be an object
            return {"error" if _is_failure(old[0]) else "output": text}
        return {**old[0], "text": text} if old[0].get("text") else {"text": text}

    def tool_body(self, tool: Wire) -> Wire | None:
        """One entry may declare several functions, and then it is no single tool."""
        declarations = _get(tool, "functionDeclarations") or []
        if not isinstance(declarations, list) or len(declarations) != 1:
            return None
        body = as_dict(declarations[0], "A function's declaration")
        return {**body, "parameters": _get(body, "parametersJsonSchema") or body.get("parameters")}

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        return {"functionDeclarations": [{"name": name, "description": description, "parametersJsonSchema": schema}]}

    def read_call(self, wire: Wire) -> ToolCall | None:
        """A part, or the call in it."""
        call = plain(_get(wire, "functionCall"))
        if not call and "args" in wire and "type" not in wire:
            call = wire
        if not isinstance(field(call, "name"), str):
            return None
        return ToolCall(call.get("id") or "", call["name"], parse_arguments(call.get("args")), "functionCall")

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        response: Wire = {"name": call.name, "response": {"error" if failed else "output": text}}
        if call.id:
            response["id"] = call.id
        return {"functionResponse": response}

    def tool_names(self, tool: object) -> list[Any]:
        if callable(tool):  # the SDK writes its declaration
            return [getattr(tool, "__name__", None)]
        return [field(declaration, "name") for declaration in _get(tool, "functionDeclarations") or ()]

    def history(self, request: Wire) -> Any:
        contents = request.get("contents")
        return [self.text_message("user", contents)] if isinstance(contents, str) else contents

    def max_output(self, request: Wire) -> int:
        config = _generation_config(request)
        return count(config, _spelling(config, "maxOutputTokens"))

    def system(self, request: Wire) -> Any:
        instruction = plain(_get(_config(request), "systemInstruction"))
        if not isinstance(instruction, list):
            return instruction
        return {"parts": [{"text": piece} if isinstance(piece, str) else piece for piece in instruction]}

    def tools(self, request: Wire) -> list[Any]:
        return list(field(_config(request), "tools") or ())

    def output_schema(self, request: Wire) -> Any:
        output = _generation_config(request)
        return _get(output, "responseJsonSchema") or _get(output, "responseSchema") or _get(output, "responseFormat")

    def with_tools(self, request: Wire, ours: Sequence[Any]) -> Wire:
        config = _config(request)
        tools = self.all_tools(request, ours)
        if config is request:
            return {**request, "tools": tools}
        return {**request, "config": {**_as_keywords(config), "tools": tools}}

    def takes_tools(self, request: Wire) -> bool:
        """Gemini refuses them beside cached content and, before Gemini 3, beside its own tools or a JSON answer."""
        config = _config(request)
        if _get(config, "cachedContent"):
            return False
        if not _BEFORE_GEMINI_3.search(str(self.model(request))):
            return True
        output = _get(config, "generationConfig") or config
        has_built_in = any(_get(tool, name) is not None for tool in self.tools(request) for name in _BUILT_IN_TOOLS)
        return not has_built_in and not _has_other_mime_type(output)

    def changes_for(self, request: Wire, question: Question) -> Wire:
        config = _config(request)
        if _get(config, "cachedContent") or _get(_get(config, "httpOptions"), "extraBody"):
            raise CannotAsk("cached content or an extra body may have tools that the provider runs itself")
        is_body = config is request
        holder = _spelling(request, "generationConfig") if is_body else "config"
        output = _as_keywords(request.get(holder))
        require_plain_answer(
            forces_tool=_forces_tool(config),
            requires_format=not _is_plain_text(output),
            has_hosted_tool=not all(map(_runs_on_client, self.tools(request))),
        )

        thinking = _get(output, "thinkingConfig")
        limit = output_limit(_get(output, "maxOutputTokens"), question, self.model(request), thinking)
        changes: Wire = {
            _spelling(output, "maxOutputTokens"): limit,
            _spelling(output, "stopSequences"): None,
            _spelling(output, "candidateCount"): None,
        }
        if not is_body:  # or the SDK would run the functions that the answer calls
            changes["automaticFunctionCalling"] = None
            changes["automatic_function_calling"] = {"disable": True}
        return {holder: changed(output, changes) or None}

    def needs_reply_before_question(self, request: Wire) -> bool:
        return bool(field(self.history(request)[-1], "role") != "model")

    def said_in(self, event: object) -> Said:
        candidates = listed(field(event, "candidates"))
        if not candidates:
            return Said()
        parts = listed(nested_field(candidates[0], "content", "parts"))
        text = text_in(part for part in parts if not field(part, "thought"))
        stop = stop_of(_get(candidates[0], "finishReason"), cut_short=("MAX_TOKENS",), refused=_REFUSALS)
        return Said(text, any(_get(part, "functionCall") for part in parts), stop)

    def usage(self, event: object, so_far: Wire) -> Wire:
        reported = plain(_get(event, "usageMetadata"))
        return reported if self.input_tokens(reported) else so_far

    def input_tokens(self, usage: object) -> int:
        return count(usage, "promptTokenCount") or count(usage, "prompt_token_count")

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        cached: int | None = _get(usage, "cachedContentTokenCount")
        return cached


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _spelling(holder: object, name: str) -> str:
    """The name under which `holder` has this field."""
    return name if field(holder, name) is not None else _snake_case(name)


def _get(holder: object, name: str) -> Any:
    return field(holder, _spelling(holder, name))


def _config(request: Wire) -> Any:
    """The SDK keeps in `config` what a JSON body has at the top."""
    is_body = "model" not in request or any(name in request for name in _CONFIG_OF_A_BODY)
    return request if is_body else request.get("config")


def _generation_config(request: Wire) -> Any:
    return _get(request, "generationConfig") or request.get("config")


def _as_keywords(config: Any) -> Wire:
    """A config is not dumped, since it may hold classes and functions."""
    return {name: value for name, value in dict(config or {}).items() if value is not None}


def _forces_tool(config: object) -> bool:
    calling = _get(_get(config, "toolConfig"), "functionCallingConfig")
    mode: str = _get(calling, "mode") or ""
    return mode.upper() == "ANY"


def _is_plain_text(output: object) -> bool:
    if _has_other_mime_type(output) or _get(output, "responseFormat"):
        return False
    return all(modality.upper() == "TEXT" for modality in _get(output, "responseModalities") or ())


def _has_other_mime_type(output: object) -> bool:
    return _get(output, "responseMimeType") not in (None, "text/plain")


def _runs_on_client(tool: Any) -> bool:
    if isinstance(tool, Mapping) or hasattr(tool, "model_dump"):
        return all(name in _CLIENT_TOOLS for name in _as_keywords(tool))
    return True  # a function or an MCP session, which the SDK declares


def _read_part(piece: Wire, at: Location, speaker: Kind) -> list[Part]:
    if _get(piece, "functionResponse") is not None:
        name = _spelling(piece, "functionResponse")
        return _read_response(piece[name], (*at, name))
    call = _get(piece, "functionCall")
    if call is not None:
        name = _name_of(call)
        parts = [call_part(name, call.get("args") or {}, call.get("id") or name)]
        parts[0].link = name
    elif piece.get("text") is not None:
        kind = "reasoning" if piece.get("thought") else speaker
        parts = [Part(kind, piece["text"], (at,))] if piece["text"] else []
    else:
        parts = [_read_attachment(piece, at)]
    signature = in_base64(_get(piece, "thoughtSignature"))
    if signature:  # it is not known to cover the history, and a call is refused without it: so it is never dropped
        parts.append(Part("reasoning", "", tokens=ciphertext_tokens(signature)))
    return parts


def _read_response(response: Wire, at: Location) -> list[Part]:
    """Ids are optional, so a response without one answers the next call of its name."""
    name = _name_of(response)
    result = Part("result", "", tool=name, call_id=response.get("id") or name, link=name)
    result.running = bool(_get(response, "willContinue"))
    value = response.get("response")
    if value:
        result.text, place = _text_of(value, (*at, "response"))
        result.at = (place,)
        result.failed = _is_failure(value)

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


def _is_failure(response: Wire) -> bool:
    return bool(response.get("error"))


def _read_attachment(piece: Wire, at: Location) -> Part:
    if not isinstance(piece, dict):
        raise TypeError("the parts of a function's response must be objects")
    file = _get(piece, "inlineData") or _get(piece, "fileData")
    if not file:
        return opaque_part(in_base64(piece), "google")
    # One spelling, so that a message keeps its fingerprint on its way between SDK objects, dicts and JSON.
    media_type = _get(file, "mimeType") or ""
    data = in_base64(file.get("data"))
    if data:
        data = data.replace("-", "+").replace("_", "/")
        block = {"inlineData": {"mimeType": media_type, "data": data}}
    else:
        block = {"fileData": {"mimeType": media_type, "fileUri": _get(file, "fileUri")}}
    if media_type.startswith("image"):
        return image_part(block, at, data, "google")
    if media_type.startswith("audio"):
        return media_part(block, at, audio_tokens(data))
    if media_type.startswith("video"):
        return media_part(block, at, video_tokens(data))
    return media_part(block, at, document_tokens(data, "google"))


def _move_text_out_of_attachments(response: Wire) -> None:
    """The parts of a function's response can only be files, so the text that replaces one joins the response."""
    texts = [piece["text"] for piece in response["parts"] if "text" in piece]
    if not texts:
        return
    response["response"] = {**(response.get("response") or {}), "attachments": texts}
    response["parts"] = [piece for piece in response["parts"] if "text" not in piece]
    if not response["parts"]:
        del response["parts"]
