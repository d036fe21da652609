import asyncio
import json
import re
import subprocess
import sys
import threading

import pytest

from resultstore import ContextOverflow, InvalidInput, Session
from resultstore.formats.overflow import Overflow, read_overflow

MAXIMUM = "This model's maximum context length is 8192 tokens"
REFUSALS = [
    ("Your input exceeds the context window of this model.", None, None),
    ("Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,123", 272000, 300123),
    (f"{MAXIMUM}. However, your messages resulted in 9000 tokens.", 8192, 9000),
    (f"{MAXIMUM}. However, you requested 9100 tokens (7100 in the messages, 2000 in the completion).", 6192, 7100),
    (f"{MAXIMUM}. However, you requested about 9100 tokens (7100 of text input, 2000 in the output).", 6192, 7100),
    (f"{MAXIMUM}. However, you requested 1000 output tokens and your prompt contains at least 7193 input", 7192, None),
    (f"'max_tokens' is too large: 2000. {MAXIMUM} and your request has 7000 input tokens", 6192, 7000),
    (f"{MAXIMUM}. However, you requested 9010 tokens (10 in the messages, 9000 in the completion).", 8192, 10),
    ("prompt is too long: 210000 tokens > 200000 maximum", 200000, 210000),
    ("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000", 178667, 188240),
    ("The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).", 1048576, 1200000),
    ("ValidationException: Input is too long for requested model.", None, None),
    ("too many total text bytes", None, None),
    ("request (6010 tokens) exceeds the available context size (4096 tokens), try increasing it", 4096, 6010),
    ("{'type': 'exceed_context_size_error', 'n_prompt_tokens': 6010, 'n_ctx': 4096}", 4096, 6010),
    ("prompt too long; exceeded max context length by 40 tokens", None, None),
    ("the input length exceeds the context length", None, None),
    (
        "Prompt contains 9000 tokens and 0 draft tokens, too large for model with 8192 maximum context length",
        8192,
        9000,
    ),
    ("litellm.ContextWindowExceededError: something upstream", None, None),
]


def chat(turns):
    history = [{"role": "user", "content": "Audit the ledgers."}]
    for n in range(turns):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "read", "arguments": json.dumps({"n": n})}}
        text = "\n".join(f"entry {n}-{line} was checked and found to be in order" for line in range(40))
        history += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": text},
        ]
    return history


@pytest.mark.parametrize(("message", "limit", "size"), REFUSALS)
def test_each_providers_refusal_is_read(message, limit, size):
    outer = RuntimeError("the model failed")
    outer.__cause__ = ValueError(message)
    assert read_overflow(ValueError(message)) == read_overflow(outer)
    assert read_overflow(outer)._replace(output=0) == Overflow(limit, size)


def test_other_errors_teach_nothing():
    throttled = ValueError("prompt is too long: 9000 tokens > 8000 maximum")
    throttled.status_code = 429
    session = Session()
    session.prepare(chat(5))
    for error in (throttled, ValueError("bad key"), ContextOverflow("exceeds the context window")):
        assert not session.recover(error)
    assert session.window == 128_000
    assert session.prepare(chat(5)) == chat(5)


def test_a_stated_limit_and_size_are_learned_and_the_next_request_is_compacted():
    session, history = Session(), chat(20)
    session.prepare(history)
    size = session.context_tokens * 5 // 4
    assert session.recover(ValueError(f"prompt is too long: {size} tokens > 8000 maximum"))
    assert (session.window, session.context_tokens) == (8000, size)
    assert len(session.prepare(history)) < len(history)
    assert session.context_tokens < 8000
    assert session.recover(ValueError(MAXIMUM))
    assert session.window == 8000


def test_a_guessed_limit_lies_below_the_refused_request_but_not_below_an_accepted_one():
    session, vague = Session(), ValueError("Your input exceeds the context window")
    session.prepare(chat(20))
    refused = session.context_tokens
    assert session.recover(vague)
    assert refused / 2 < session.window < refused

    session = Session()
    session.prepare(chat(20))
    session.record_usage({"prompt_tokens": refused})
    session.prepare([{"role": "user", "content": "Read the attachment."}])
    assert session.recover(vague)
    assert session.window == refused


def test_refusals_of_something_we_cannot_measure_do_not_disable_the_session():
    session = Session()
    for _ in range(12):
        session.prepare(chat(20))
        assert session.recover(ValueError("prompt is too long: 900000 tokens > 200000 maximum"))
    assert session.recover(ValueError("{'type': 'request_too_large'}"))
    assert session.prepare(chat(21))[-1] == chat(21)[-1]
    assert session.window == 128_000


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-5", 272_000),
        ("openai:gpt-5.4", 922_000),
        ("openai/gpt-4o", 112_000),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 175_000),
        ("my-own-model", 128_000),
    ],
)
def test_the_window_comes_from_the_model(model, window):
    assert Session(model=model).window == window
    assert Session(model=model, window=9000).window == 9000


def test_the_look_up_is_lazy():
    code = "import resultstore, sys; resultstore.Session(model='gpt-5'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"genai_prices", "openai", "asyncio"} & set(loaded)


def test_the_look_up_stays_off_the_event_loop(monkeypatch):
    threads = []
    monkeypatch.setattr("resultstore.engine.windows.window_of", lambda _: threads.append(threading.get_ident()) or 4000)
    assert "<persisted-output>" in asyncio.run(Session(model="m").aoffload("word " * 2000))
    asyncio.run(Session(model="m").aprepare(chat(1)))
    assert len(threads) == 2
    assert threading.get_ident() not in threads


@pytest.mark.parametrize("options", [{"window": 0}, {"window": "big"}, {"model": object()}])
def test_bad_options_are_named(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        Session(**options)


def test_answer_speaks_each_format_and_leaves_the_rest_alone():
    session = Session()
    stub = session.offload("hay\n" * 20_000 + "needle 4711\n")
    arguments = {"handle": re.search(r"r_[a-z0-9]+", stub)[0], "pattern": "needle"}
    text, body = (
        session.call_tool("read_result", arguments),
        {"name": "read_result", "arguments": json.dumps(arguments)},
    )
    block = {"type": "tool_use", "id": "a", "name": "read_result", "input": arguments}
    assert "needle 4711" in text
    for call, result in [
        ({"id": "a", "type": "function", "function": body}, {"role": "tool", "tool_call_id": "a", "content": text}),
        (
            {"type": "function_call", "call_id": "a", **body},
            {"type": "function_call_output", "call_id": "a", "output": text},
        ),
        (block, {"type": "tool_result", "tool_use_id": "a", "content": text}),
        ({**block, "name": "bash"}, None),
        ({**block, "type": "mcp_tool_use"}, None),
        ({"type": "text", "text": "read_result"}, None),
    ]:
        assert session.answer(call) == asyncio.run(session.aanswer(call)) == result


def test_the_report_measures_as_prepare_does():
    session = Session(window=50_000)
    session.prepare(chat(3), session.tools(), "Be brief.")
    report = session.report(chat(3), session.tools(), "Be brief.")
    assert (report.total_tokens, report.window) == (session.context_tokens, 50_000)
