import base64
import json

import pytest
from google.genai import types

from resultstore import InvalidInput
from resultstore.formats import (
    cached_tokens,
    dialect_named,
    edited,
    fingerprint,
    input_tokens,
    read_instructions,
    read_message,
)
from resultstore.formats.overflow import Overflow, read_overflow
from resultstore.formats.tools import convert_tool, function_call, read_tool, write_result, write_tool
from resultstore.formats.windows import window_of
from resultstore.tokens import Counter
from resultstore.turns import pair_results
from tests.formats.released import assistant, text, user
from tests.support.conversations import prose
from tests.support.providers import png

PICTURE = png(640, 360, 300_000)
URL = f"data:image/png;base64,{PICTURE}"
SPEC = {"name": "run", "description": "Runs.", "parameters": {"type": "object", "properties": {"n": {}}}}


def read(message):
    return read_message(message, 0)


def tokens_of(message):
    return Counter().message(read(message))


def response(name, value, **more):
    return {"functionResponse": {"name": name, "response": value, **more}}


@pytest.mark.parametrize(
    "message",
    [
        {"role": "user", "blocks": [{"text": "Hi"}]},
        {"role": "user", "text": "Hi"},
        {"role": "tool", "tool_call_id": "c", "output": "Hi"},
        {"role": "assistant", "parts": [{"text": "Hi"}]},
        {"role": "user", "content": None, "parts": [{"type": "text", "text": "Hi"}]},
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Hi"}]},
        {"role": "model", "content": "Hi"},
    ],
)
def test_an_unknown_shape_is_refused_by_name(message):
    with pytest.raises(InvalidInput, match=f"Message 0 .*{list(message)[-1]}"):
        read(message)


@pytest.mark.parametrize(
    "message",
    [
        user({"type": "hologram", "scene": prose(1000)}),
        {"type": "hologram_item", "scene": prose(1000)},
        {"role": "assistant", "content": "", "thinking": prose(1000)},
        {"role": "user", "parts": [{"hologram": {"scene": prose(1000)}}]},
        user({"text": "Look."}, {"hologram": {"scene": prose(1000)}}),
    ],
)
def test_an_unknown_block_is_counted(message):
    assert 900 < tokens_of(message) < 1300


@pytest.mark.parametrize("image", [PICTURE, base64.b64decode(PICTURE)], ids=["base64", "bytes"])
def test_an_image_for_ollamas_own_api_counts_and_keeps_the_fingerprint(image):
    question = {"role": "user", "content": "What is this?"}
    assert 200 < tokens_of({**question, "images": [image]}) < 1200
    assert fingerprint(read({**question, "images": [image]})) == fingerprint(read(question))


def test_a_gemini_reply_may_have_no_parts():
    reply = read(types.Content(role="model"))
    assert (reply.role, reply.parts, reply.wire) == ("assistant", [], {"role": "model"})


@pytest.mark.parametrize(
    "message",
    [
        assistant({"type": "web_fetch_tool_result", "content": {"content": {"source": {"data": PICTURE}}}}),
        assistant({"type": "image_generation_call", "result": PICTURE}),
        assistant({"type": "web_search_tool_result", "content": [{"encrypted_content": PICTURE[:2000]}]}),
        {"type": "code_interpreter_call", "outputs": [{"type": "image", "url": URL}]},
        {"type": "video_read_call_output", "call_id": "c", "output": {"frames": [{"image_url": URL}]}},
        user({"image": {"format": "png", "source": {"bytes": base64.b64decode(PICTURE)}}}),
        user({"guardContent": {"image": {"format": "png", "source": {"bytes": base64.b64decode(PICTURE)}}}}),
        types.UserContent(types.Part.from_bytes(data=base64.b64decode(PICTURE), mime_type="image/png")),
    ],
    ids=range(8),
)
def test_a_file_counts_as_a_file_wherever_it_stands(message):
    assert 250 < tokens_of(message) < 1200


def test_base64_that_a_program_printed_counts_as_text():
    printed = base64.b64encode(base64.b64decode(png(9, 9)) + bytes(range(256)) * 30).decode()
    assert tokens_of(assistant({"type": "code_execution_tool_result", "content": {"stdout": printed}})) > 5000


def test_a_malformed_gemini_call_or_tool_is_refused():
    with pytest.raises(InvalidInput, match="name must be a string"):
        read({"role": "model", "parts": [{"functionCall": {"name": {"a": 1}}}]})
    with pytest.raises(InvalidInput, match="must be objects"):
        read({"role": "user", "parts": [response("run", {}, parts=[b"file"])]})
    with pytest.raises(InvalidInput, match="declaration"):
        read_tool({"functionDeclarations": ["run"]})


def test_mistrals_thinking_comes_in_chunks():
    [part] = read(assistant({"type": "thinking", "thinking": [text("Let me "), text("see.")]})).parts
    assert (part.kind, part.text, part.bound) == ("reasoning", "Let me see.", False)


def test_a_gemini_message_is_the_same_in_each_spelling():
    data = b"\xfb\xff" * 40
    call = types.Part(function_call=types.FunctionCall(name="run", args={"snake_key": 1}), thought_signature=data)
    content = types.ModelContent([types.Part.from_bytes(data=data, mime_type="image/png"), call])
    spellings = [
        content,
        content.model_dump(),
        content.to_json_dict(),
        json.loads(content.model_dump_json(by_alias=True)),
    ]
    assert len({fingerprint(read(spelling)) for spelling in spellings}) == 1
    assert read(content).role == "assistant"
    assert types.Content.model_validate(read(content).wire).parts == content.parts


@pytest.mark.parametrize(("call_ids", "response_ids"), [("", ""), ("ab", "ab"), ("ab", ""), ("", "ab")])
def test_gemini_results_find_their_calls_with_or_without_ids(call_ids, response_ids):
    calls = [{"functionCall": {"name": "run", "id": call_ids[n : n + 1] or None}} for n in range(2)]
    answers = [response("run", {"output": "ok"}, id=response_ids[n : n + 1] or None) for n in range(2)]
    messages = [read({"role": "model", "parts": calls}), read({"role": "user", "parts": answers})]
    assert pair_results(messages) == {(1, 0): (0, 0), (1, 1): (0, 1)}


@pytest.mark.parametrize(
    ("value", "shown", "cut"),
    [
        ({"result": "a\nb"}, "a\nb", {"result": "cut"}),
        ({"status": "ok"}, '{"status": "ok"}', {"output": "cut"}),
        ({"error": {"code": 7}}, '{"error": {"code": 7}}', {"error": "cut"}),
    ],
)
def test_a_gemini_response_stays_an_object(value, shown, cut):
    message = read({"role": "user", "parts": [response("run", value)]})
    assert (message.parts[0].text, message.parts[0].failed) == (shown, "error" in value)
    assert edited(message, {0: "cut"})["parts"] == [response("run", cut)]


def test_a_converse_result_is_one_text_and_a_cache_point_changes_nothing():
    block = {"toolResult": {"toolUseId": "c", "status": "error", "content": [{"json": {"n": 1}}, {"text": "no"}]}}
    message = read(user(block, {"cachePoint": {"type": "default"}}))
    assert [(part.text, part.failed) for part in message.parts] == [('{"n": 1}\nno', True)]
    assert fingerprint(message) == fingerprint(read(user(block)))
    assert edited(message, {0: "cut"})["content"][0]["toolResult"]["content"] == [{"text": "cut"}]


@pytest.mark.parametrize(
    "system",
    [
        "Be good.",
        [text("Be good.")],
        [{"text": "Be good."}, {"cachePoint": {"type": "default"}}],
        {"parts": [{"text": "Be good."}]},
        types.Part(text="Be good."),
    ],
)
def test_instructions_in_each_format(system):
    assert [(part.kind, part.text) for part in read_instructions(system).parts] == [("instruction", "Be good.")]


@pytest.mark.parametrize("format", ["gemini", "converse"])
def test_a_tool_converts_both_ways(format):
    assert read_tool(write_tool(SPEC, format)) == SPEC
    assert convert_tool(write_tool(SPEC, format), "chat") == write_tool(SPEC, "chat")


def test_a_call_is_answered_in_its_own_format():
    call = types.FunctionCall(name="run", args={"n": 1}, id="c")
    for spelling in (call, types.Part(function_call=call), {"function_call": call.model_dump()}):
        assert write_result(spelling, "no", failed=True) == response("run", {"error": "no"}, id="c")
    use = {"toolUse": {"toolUseId": "c", "name": "run", "input": {}}}
    assert write_result(use, "ok") == {"toolResult": {"toolUseId": "c", "content": [{"text": "ok"}]}}
    assert function_call({"text": "Hi"}) is function_call(types.Part(text="Hi")) is None


PASSES = [{"type": "message", "input_tokens": 30}, {"type": "fallback_message", "input_tokens": 45}]
SEARCHED = {"input_tokens": 90, "server_tool_use": {"web_search_requests": 2}}
RESPONSES_USAGE = {"input_tokens": 90, "input_tokens_details": {"cached_tokens": 0}}


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        (SEARCHED, None),
        (SEARCHED | {"iterations": PASSES}, 45),
        ({"input_tokens": 90, "server_tool_use": {"web_search_requests": 0}}, 90),
        ({"content": [{"type": "mcp_tool_use"}], "usage": {"input_tokens": 90}}, None),
        ({"output": [{"type": "web_search_call"}], "usage": RESPONSES_USAGE}, None),
        ({"output": [{"type": "function_call"}], "usage": RESPONSES_USAGE}, 90),
        ({"metadata": {"usage": {"inputTokens": 5, "cacheReadInputTokens": 85, "totalTokens": 90}}}, 90),
        ({"usageMetadata": {"promptTokenCount": 90}}, 90),
    ],
)
def test_only_the_size_of_one_pass_is_a_usage(usage, tokens):
    assert input_tokens(usage) == tokens


def test_cached_tokens_of_gemini_and_converse():
    assert cached_tokens({"cachedContentTokenCount": 7}) == cached_tokens({"cacheReadInputTokens": 7}) == 7


@pytest.mark.parametrize(
    ("message", "overflow"),
    [
        ("This model's maximum prompt length is 8000 but the request contains 9000 tokens.", Overflow(8000, 9000)),
        ("The input (9000 tokens) is longer than the model's context length (8000 tokens).", Overflow(8000, 9000)),
        ("The decoder prompt (length 9000) is longer than the maximum model length of 8000.", Overflow(8000, 9000)),
        ("prompt tokens (9000) exceed model maximum (8000)", Overflow(8000, 9000)),
        ("prompt token count of 9000 exceeds the limit of 8000", Overflow(8000, 9000)),
        (
            "`inputs` tokens + `max_new_tokens` must be <= 8100. Given: 9000 `inputs` tokens and 100 `max_new_tokens`",
            Overflow(8000, 9000, output=100),
        ),
        ("Please reduce the length of the messages or completion.", Overflow()),
        ("Request Entity Too Large", Overflow(in_bytes=True)),
        ("Too much media: 0 document pages + 101 images > 100", Overflow(in_bytes=True)),
        ("The image could not be decoded.", None),
    ],
)
def test_a_refusal_is_read(message, overflow):
    assert read_overflow(ValueError(message)) == overflow


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gemini-2.5-pro", 1_016_576),
        ("models/gemini-3.1-pro-preview", 1_016_576),
        ("gpt-5-chat-latest", 112_000),
        ("ft:gpt-4:acme::a1b2", 7168),
        ("us.amazon.nova-pro-v1:0", 268_000),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 175_000),
    ],
)
def test_a_models_window(model, window):
    assert window_of(model) == window


@pytest.mark.parametrize(
    ("format", "arguments", "takes"),
    [
        ("chat", {"functions": [SPEC]}, False),
        ("responses", {"prompt": {"id": "p"}}, False),
        ("responses", {"prompt": {"id": "p"}, "tools": [SPEC]}, True),
        ("gemini", {"model": "gemini-3-pro", "config": {"cached_content": "c"}}, False),
        ("gemini", {"model": "gemini-2.5-pro", "config": {"tools": [{"google_search": {}}]}}, False),
        ("gemini", {"model": "gemini-2.5-pro", "config": {"response_mime_type": "application/json"}}, False),
        ("gemini", {"model": "gemini-3-pro", "config": {"tools": [{"google_search": {}}]}}, True),
        ("converse", {"modelId": "arn:aws:bedrock:us-east-1:1:prompt/P"}, False),
    ],
)
def test_some_requests_can_take_no_tools_of_ours(format, arguments, takes):
    assert dialect_named(format).takes_tools(arguments) == takes
