"""Gemini's generateContent. The parts of its messages are read in `gemini_parts`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..history import Edits, Kind, Message, Role, Wire
from .asking import CannotAsk, Question, Said, changed, listed, output_limit, require_plain_answer, stop_of, text_in
from .calls import ToolCall, parse_arguments
from .dialect import Dialect
from .gemini_parts import is_failure, read_part
from .gemini_spelling import either_field, spelling_in
from .wire import as_dict, count, field, nested_field, plain

_ROLES: dict[str | None, tuple[Role, Kind]] = {
    None: ("user", "user"),
    "user": ("user", "user"),
    "model": ("assistant", "assistant"),
    "system": ("system", "instruction"),
    "tool": ("user", "user"),
    "function": ("user", "user"),
}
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
        return all(map(_is_untagged, parts))

    def read(self, wire: Wire) -> Message:
        role, speaker = _ROLES[wire.get("role")]
        parts = []
        for index, piece in enumerate(wire.get("parts") or ()):
            parts += read_part(piece, ("parts", index), speaker)
        if any(part.kind == "result" for part in parts):
            role = "tool"
        return Message(role, parts, wire)

    def text_message(self, role: str, text: str, cache_marker: Wire | None = None, in_blocks: bool = False) -> Wire:
        """Its cache goes by prefix, and has no markers."""
        return {"role": "model" if role == "assistant" else role, "parts": [{"text": text}]}

    def edited(self, message: Message, edits: Edits) -> Wire:
        wire = super().edited(message, edits)
        for piece in wire["parts"]:
            response = either_field(piece, "functionResponse")
            if response and response.get("parts"):
                _move_text_out_of_attachments(response)
        return wire

    def replacement(self, old: list[Wire], text: str, holder: Any) -> Wire:
        first = old[0]
        if isinstance(holder, dict):  # a function's response must be an object
            return _response_of(text, failed=is_failure(first))
        if first.get("text"):
            return {**first, "text": text}
        return {"text": text}

    def tool_body(self, tool: Wire) -> Wire | None:
        """One entry may declare several functions, and then it is no single tool."""
        declarations = either_field(tool, "functionDeclarations") or []
        if not isinstance(declarations, list) or len(declarations) != 1:
            return None
        body = as_dict(declarations[0], "A function's declaration")
        schema = either_field(body, "parametersJsonSchema") or body.get("parameters")
        return {**body, "parameters": schema}

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        return {"functionDeclarations": [{"name": name, "description": description, "parametersJsonSchema": schema}]}

    def read_call(self, wire: Wire) -> ToolCall | None:
        """A part, or the call in it."""
        call = plain(either_field(wire, "functionCall"))
        if not call and "args" in wire and "type" not in wire:
            call = wire
        if not isinstance(field(call, "name"), str):
            return None
        arguments = parse_arguments(call.get("args"))
        return ToolCall(call.get("id") or "", call["name"], arguments, "functionCall")

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        response: Wire = {"name": call.name, "response": _response_of(text, failed)}
        if call.id:
            response["id"] = call.id
        return {"functionResponse": response}

    def tool_names(self, tool: object) -> list[Any]:
        if callable(tool):  # the SDK writes its declaration
            return [getattr(tool, "__name__", None)]
        return [field(declaration, "name") for declaration in either_field(tool, "functionDeclarations") or ()]

    def history(self, request: Wire) -> Any:
        contents = request.get("contents")
        return [self.text_message("user", contents)] if isinstance(contents, str) else contents

    def max_output(self, request: Wire) -> int:
        config = _generation_config(request)
        return count(config, spelling_in(config, "maxOutputTokens"))

    def system(self, request: Wire) -> Any:
        instruction = plain(either_field(_config(request), "systemInstruction"))
        if not isinstance(instruction, list):
            return instruction
        return {"parts": [{"text": piece} if isinstance(piece, str) else piece for piece in instruction]}

    def tools(self, request: Wire) -> list[Any]:
        return list(field(_config(request), "tools") or ())

    def output_schema(self, request: Wire) -> Any:
        output = _generation_config(request)
        return (
            either_field(output, "responseJsonSchema")
            or either_field(output, "responseSchema")
            or either_field(output, "responseFormat")
        )

    def with_tools(self, request: Wire, ours: Sequence[Any]) -> Wire:
        config = _config(request)
        tools = self.all_tools(request, ours)
        if config is request:
            return {**request, "tools": tools}
        return {**request, "config": {**_as_keywords(config), "tools": tools}}

    def takes_tools(self, request: Wire) -> bool:
        """Gemini refuses them beside cached content and, before Gemini 3, beside its own tools or a JSON answer."""
        config = _config(request)
        if either_field(config, "cachedContent"):
            return False
        if not _BEFORE_GEMINI_3.search(str(self.model(request))):
            return True
        output = either_field(config, "generationConfig") or config
        has_built_in = any(map(_is_built_in, self.tools(request)))
        return not has_built_in and not _has_other_mime_type(output)

    def changes_for(self, request: Wire, question: Question) -> Wire:
        config = _config(request)
        http_options = either_field(config, "httpOptions")
        if either_field(config, "cachedContent") or either_field(http_options, "extraBody"):
            raise CannotAsk("cached content or an extra body may have tools that the provider runs itself")
        is_body = config is request
        holder = spelling_in(request, "generationConfig") if is_body else "config"
        output = _as_keywords(request.get(holder))
        require_plain_answer(
            forces_tool=_forces_tool(config),
            requires_format=not _is_plain_text(output),
            has_hosted_tool=not all(map(_runs_on_client, self.tools(request))),
        )

        thinking = either_field(output, "thinkingConfig")
        limit = output_limit(either_field(output, "maxOutputTokens"), question, self.model(request), thinking)
        changes: Wire = {
            spelling_in(output, "maxOutputTokens"): limit,
            spelling_in(output, "stopSequences"): None,
            spelling_in(output, "candidateCount"): None,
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
        candidate = candidates[0]
        parts = listed(nested_field(candidate, "content", "parts"))
        text = text_in(part for part in parts if not field(part, "thought"))
        has_call = any(either_field(part, "functionCall") for part in parts)
        stop = stop_of(either_field(candidate, "finishReason"), cut_short=("MAX_TOKENS",), refused=_REFUSALS)
        return Said(text, has_call, stop)

    def usage(self, event: object, so_far: Wire) -> Wire:
        reported = plain(either_field(event, "usageMetadata"))
        return reported if self.input_tokens(reported) else so_far

    def input_tokens(self, usage: object) -> int:
        return count(usage, "promptTokenCount") or count(usage, "prompt_token_count")

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        cached: int | None = either_field(usage, "cachedContentTokenCount")
        return cached


def _is_untagged(part: object) -> bool:
    """Pydantic AI's messages and Vercel's have parts too, but tag each with its kind."""
    return isinstance(part, dict) and "part_kind" not in part and "type" not in part


def _config(request: Wire) -> Any:
    """The SDK keeps in `config` what a JSON body has at the top."""
    is_body = "model" not in request or any(name in request for name in _CONFIG_OF_A_BODY)
    return request if is_body else request.get("config")


def _generation_config(request: Wire) -> Any:
    return either_field(request, "generationConfig") or request.get("config")


def _as_keywords(config: Any) -> Wire:
    """A config is not dumped, since it may hold classes and functions."""
    return {name: value for name, value in dict(config or {}).items() if value is not None}


def _forces_tool(config: object) -> bool:
    calling = either_field(either_field(config, "toolConfig"), "functionCallingConfig")
    mode: str = either_field(calling, "mode") or ""
    return mode.upper() == "ANY"


def _is_plain_text(output: object) -> bool:
    if _has_other_mime_type(output) or either_field(output, "responseFormat"):
        return False
    return all(modality.upper() == "TEXT" for modality in either_field(output, "responseModalities") or ())


def _has_other_mime_type(output: object) -> bool:
    return either_field(output, "responseMimeType") not in (None, "text/plain")


def _is_built_in(tool: object) -> bool:
    return any(either_field(tool, name) is not None for name in _BUILT_IN_TOOLS)


def _runs_on_client(tool: Any) -> bool:
    if isinstance(tool, Mapping) or hasattr(tool, "model_dump"):
        return all(name in _CLIENT_TOOLS for name in _as_keywords(tool))
    return True  # a function or an MCP session, which the SDK declares


def _response_of(text: str, failed: bool) -> Wire:
    return {"error": text} if failed else {"output": text}


def _move_text_out_of_attachments(response: Wire) -> None:
    """The parts of a function's response can only be files, so the text that replaces one joins the response."""
    texts = [piece["text"] for piece in response["parts"] if "text" in piece]
    if not texts:
        return
    returned = response.get("response") or {}
    response["response"] = {**returned, "attachments": texts}
    files = [piece for piece in response["parts"] if "text" not in piece]
    if files:
        response["parts"] = files
    else:
        del response["parts"]
