"""OpenAI Chat Completions, which most other servers and gateways speak too."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..history import Message, Part, Wire
from .asking import Question, Said, listed, output_limit, require_plain_answer, stop_of, text_in
from .blocks import ROLES, note_markers, read_content, read_result, read_speech
from .calls import ToolCall, call_part, parse_arguments
from .dialect import Dialect
from .media import image_part, thinking_part
from .ollama import ollamas_mark
from .wire import as_dict, count, field, in_base64, plain

_RESULT_ROLES = ("tool", "function")
# A message with no `content` may hold these. Anything else would be text that goes uncounted.
_FIELDS_WITHOUT_CONTENT = frozenset(
    {
        *("role", "type", "id", "name", "status", "phase", "tool_call_id", "audio", "annotations"),
        *("cache_control", "provider_specific_fields", "extra_content"),
    }
)
_SEARCHES_UNASKED = re.compile(r":online\b|-search-(?:preview|api)|deep-research|\bsonar\b|\bcompound\b")
# OpenAI's, OpenRouter's, xAI's, Azure's, Alibaba's and LiteLLM's ways to give the provider a tool.
_HOSTED_TOOL_FIELDS = (
    "web_search_options",
    "plugins",
    "search_parameters",
    "data_sources",
    "enable_search",
    "mcp_servers",
)
# OpenAI's, then vLLM's and llama.cpp's.
_FORMAT_FIELDS = (
    "audio",
    "structured_outputs",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "grammar",
    "json_schema",
)
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "n_predict")
_ROLES_ALTERNATE = re.compile(r"(?:mi[sx]|mini?s|devs|codes|magis|pix)tral|gemma", re.IGNORECASE)


class Chat(Dialect):
    name = "chat"
    call_kinds = ("function", "custom")
    overflow_wordings = (
        r"context[_ ]length[_ ]exceeded",  # OpenAI, and servers that imitate it
        r"max(?:imum)? context length",  # OpenAI, vLLM, OpenRouter, Mistral, Ollama
        r"input length exceeds the context length",  # Ollama
        r"exceed_context_size|exceeds the available context size",  # llama.cpp
        r"context(?:window)?(?:exceeded|overflow)(?:error|exception)",  # LiteLLM and frameworks
        r"maximum prompt length is",  # xAI
        r"reduce the length of the messages",  # Groq
        r"greater than the context length",  # LM Studio
        r"longer than the (?:model's context|maximum model) length",  # SGLang, vLLM's engine
        r"prompt token count of \d+ exceeds the limit",  # GitHub Copilot
        r"`inputs` tokens \+ `max_new_tokens` must be|`inputs` must have less than",  # Text Generation Inference
        r"exceeded model token limit",  # Moonshot
        r"context window exceeds limit",  # MiniMax
        r"maximum allowed input length|prompt exceeds max length|the configured context size is",  # smaller hosts
        r"range of input length should be",  # Alibaba
    )

    def claims(self, wire: Wire) -> bool:
        role = wire.get("role")
        return role in _RESULT_ROLES or role in ROLES

    def read(self, wire: Wire) -> Message:
        message = _read_result(wire) if wire["role"] in _RESULT_ROLES else read_speech(wire)
        if wire["role"] == "assistant":
            message.parts += _beside_content(wire)
        if "thinking" in wire or "images" in wire:
            message.parts += _ollamas_fields(wire)
        if "content" not in wire and all(map(_is_empty_result, message.parts)):
            _require_known_fields(wire)
        return note_markers(message)

    def tool_body(self, tool: Wire) -> Wire | None:
        if "function" not in tool:
            return None
        return as_dict(tool["function"] or tool, "A tool's function")

    def write_tool(self, name: str, description: str, schema: Wire, strict: bool) -> Wire:
        function: Wire = {"name": name, "description": description, "parameters": schema}
        if strict:
            function["strict"] = True
        return {"type": "function", "function": function}

    def read_call(self, wire: Wire) -> ToolCall | None:
        """It also takes a plain name and arguments."""
        body = as_dict(wire.get("function") or wire.get("custom") or wire, "A tool call's function")
        if not isinstance(body.get("name"), str):
            return None
        kind = wire.get("type") or "function"
        if kind == "tool_call":  # LangChain's, which takes a Chat message as the answer
            return ToolCall(wire.get("id") or "", body["name"], parse_arguments(body.get("args")))
        arguments = _arguments_of(body)
        if kind != "custom":  # a custom tool takes free text
            arguments = parse_arguments(arguments)
        call_id = wire.get("call_id", wire.get("id")) or ""
        return ToolCall(call_id, body["name"], arguments, kind)

    def write_result(self, call: ToolCall, text: str, failed: bool) -> Wire:
        return {"role": "tool", "tool_call_id": call.id, "content": text}

    def system(self, request: Wire) -> None:
        return None

    def tools(self, request: Wire) -> list[Any]:
        return [*super().tools(request), *(request.get("functions") or ())]

    def output_schema(self, request: Wire) -> Any:
        output = request.get("response_format")
        return None if field(output, "type") == "text" else output

    def takes_tools(self, request: Wire) -> bool:
        """OpenAI refuses them beside the older `functions`."""
        return not request.get("functions")

    def asking_for_usage(self, request: Wire) -> Wire | None:
        options = request.get("stream_options", {})
        if options is None or "include_usage" in options:  # None is the way out, for a server that rejects the option
            return None
        return {**request, "stream_options": {**options, "include_usage": True}}

    def changes_for(self, request: Wire, question: Question) -> Wire:
        model = self.model(request)
        has_other_tool = any(field(tool, "type") not in (None, *self.call_kinds) for tool in self.tools(request))
        has_hosted_field = any(request.get(name) not in (None, False, []) for name in _HOSTED_TOOL_FIELDS)
        require_plain_answer(
            forces_tool=forces_tool(request.get("tool_choice")) or forces_tool(request.get("function_call")),
            requires_format=self.output_schema(request) or any(map(request.get, _FORMAT_FIELDS)),
            has_hosted_tool=has_other_tool or has_hosted_field or _SEARCHES_UNASKED.search(str(model)),
        )
        thinking = request.get("thinking") or request.get("reasoning") or request.get("reasoning_effort")
        limits = {name: output_limit(request.get(name), question, model, thinking) for name in _OUTPUT_LIMITS}
        changes: Wire = {**limits, "stop": None, "n": None, "prediction": None, "logit_bias": None}
        if request.get("store"):
            changes["store"] = False
        return changes

    def needs_reply_before_question(self, request: Wire) -> bool:
        is_strict = _ROLES_ALTERNATE.search(str(self.model(request)))
        return bool(is_strict) and field(self.history(request)[-1], "role") != "assistant"

    def said_in(self, event: object) -> Said:
        choices = listed(field(event, "choices"))
        if not choices:
            return Said()
        choice = choices[0]
        message = field(choice, "delta") or field(choice, "message")
        text = text_in([message], "content") or text_in(listed(field(message, "content")))
        has_call = bool(field(message, "tool_calls") or field(message, "function_call"))
        reason = "refusal" if field(message, "refusal") else field(choice, "finish_reason")
        stop = stop_of(reason, cut_short=("length",), refused=("refusal", "content_filter"))
        return Said(text, has_call, stop)

    def usage(self, event: object, so_far: Wire) -> Wire:
        usage = super().usage(event, so_far)
        return usage and usage | ollamas_mark(event)

    def input_tokens(self, usage: object) -> int:
        return count(usage, "prompt_tokens") or count(usage, "prompt_eval_count")  # the second is Ollama's own API

    def cached_tokens(self, usage: Mapping[str, Any]) -> int | None:
        cached: int | None = field(usage.get("prompt_tokens_details"), "cached_tokens")
        return cached

    def is_only_usage(self, event: object) -> bool:
        return field(event, "usage") is not None and all(map(_says_nothing, field(event, "choices") or ()))


def _says_nothing(choice: object) -> bool:
    """LiteLLM's chunk of usage has such a choice, where OpenAI's has none."""
    delta = plain(field(choice, "delta")) or {}
    return not field(choice, "finish_reason") and not any(delta.values())


def forces_tool(choice: object) -> bool:
    """For a `tool_choice` of Chat Completions or Responses."""
    if field(choice, "type") == "allowed_tools":
        return bool(field(field(choice, "allowed_tools") or choice, "mode") != "auto")
    return choice not in (None, "auto", "none")


def _read_result(wire: Wire) -> Message:
    content = wire.get("content")
    if isinstance(content, dict):
        raise TypeError("a tool's content must be text or a list of blocks; pass JSON as json.dumps(value)")
    return Message("tool", read_result(content, ("content",), wire.get("tool_call_id", "")), wire)


def _beside_content(wire: Wire) -> Iterator[Part]:
    """An assistant's reasoning, refusal and calls."""
    reasoning = wire.get("reasoning_content") or wire.get("reasoning")
    if reasoning and isinstance(reasoning, str):
        yield Part("reasoning", reasoning)
    if wire.get("thinking_blocks"):  # Claude's thinking, as LiteLLM carries it
        yield from read_content(wire["thinking_blocks"], ("thinking_blocks",), "reasoning")
    if wire.get("refusal"):
        yield Part("assistant", wire["refusal"])
    older_call = wire.get("function_call")  # from before `tool_calls`; it has no id
    if older_call:
        yield call_part(older_call["name"], older_call.get("arguments"), "")
    for call in wire.get("tool_calls") or ():
        function = call.get("custom") or call["function"]
        yield call_part(function["name"], _arguments_of(function), call.get("id", ""))
    if isinstance(wire.get("reasoning_details"), list):
        yield from _reasoning_details(wire["reasoning_details"], repeated=bool(reasoning))


def _arguments_of(function: Wire) -> Any:
    """A custom tool has them as `input`."""
    return function.get("arguments", function.get("input"))


def _reasoning_details(details: list[Any], repeated: bool) -> Iterator[Part]:
    """Reasoning as OpenRouter carries it. `repeated` says that another field has the same text."""
    for index, detail in enumerate(details):
        text = str(field(detail, "text") or field(detail, "summary") or "")
        sealed = str(field(detail, "signature") or field(detail, "data") or "")
        part = thinking_part("" if repeated else text, sealed, ("reasoning_details", index))
        part.bound = _is_claudes(detail)
        part.in_fingerprint = False
        yield part


def _is_claudes(detail: object) -> bool:
    """Only Claude signs over the history. Gemini's signatures must come back whatever was edited."""
    format = field(detail, "format")
    if format:
        return str(format).startswith("anthropic")
    return bool(field(detail, "signature"))


def _ollamas_fields(wire: Wire) -> list[Part]:
    """Its own API has a message's thinking, and its images in base64, beside the content."""
    parts = []
    if isinstance(wire.get("thinking"), str):
        parts.append(Part("reasoning", wire["thinking"]))
    for image in in_base64(listed(wire.get("images"))):
        if isinstance(image, str):
            parts.append(image_part({"type": "image", "source": {"data": image}}, (), image, "openai"))
    for part in parts:
        part.in_fingerprint = False
    return parts


def _is_empty_result(part: Part) -> bool:
    return part.kind == "result" and not part.text


def _require_known_fields(wire: Wire) -> None:
    unknown = [name for name, value in wire.items() if value and name not in _FIELDS_WITHOUT_CONTENT]
    if unknown:
        raise TypeError(f"it has {', '.join(map(repr, unknown)):.80} in place of 'content', which no known format has")
