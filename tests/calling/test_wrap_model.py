import asyncio
import copy
import functools
import json
import re
import runpy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import anthropic
import openai
import pydantic
import pytest

from resultstore import ContextOverflow, InvalidInput, Policy, Session
from tests.calling.provider import APIS, Provider, conversation, error, method, report, request, run, sent, turn

every_api = pytest.mark.parametrize("api", APIS)
both_ways = pytest.mark.parametrize("is_async", [False, True])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])
HUGE = "hay\n" * 20_000 + "needle 4711\n" + "hay\n" * 20_000
TOO_LONG = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}
OPENED = {"type": "response.created", "response": {"id": "refused", "output": []}}
FAILURES = [
    {"type": "response.failed", "response": {"id": "refused", "error": TOO_LONG}},
    {"type": "error", **TOO_LONG},
    {"type": "error", "error": TOO_LONG},
]


def wrapped(api, provider, session=None, name="create", is_async=False):
    session = session or Session(window=128_000)
    return session, session.wrap_model(method(api, name, is_async=is_async, provider=provider))


def names(body):
    return [tool.get("function", tool)["name"] for tool in body["tools"]]


@every_api
@both_ways
@streamed_or_not
def test_a_request_is_prepared_and_its_usage_recorded(api, is_async, stream):
    provider = Provider()
    session, create = wrapped(api, provider, is_async=is_async)
    ours = session.tools(api.replace("beta", "anthropic"))
    theirs = json.loads(json.dumps(ours[0]).replace("read_result", "read"))
    arguments = request(api, conversation(api, 1) + turn(api, 1, HUGE), tools=[theirs], stream=stream)
    before = copy.deepcopy(arguments)
    assert run(create, **arguments)

    assert arguments == before
    [body] = provider.bodies
    assert body["tools"] == [theirs, *ours]
    assert session.get(re.search(r"r_[a-z0-9]+", json.dumps(sent(body)[-1]))[0]) == HUGE
    assert session.context_tokens == provider.sizes[0] < 5000


@every_api
@both_ways
@streamed_or_not
def test_an_overflow_is_learned_from_and_retried(api, is_async, stream):
    provider = Provider(limit=6000)
    session, create = wrapped(api, provider, is_async=is_async)
    assert run(create, **request(api, iter(conversation(api, 14)), stream=stream))
    assert provider.sizes[0] > 6000 > provider.sizes[1] == session.context_tokens
    assert session.window == 6000


@both_ways
def test_a_second_overflow_and_other_errors_pass_unchanged(is_async):
    too_long = "prompt is too long: 9000 tokens > 8000 maximum"
    for script, raised in [
        ([error(400, too_long), error(400, too_long)], openai.BadRequestError),
        ([error(429, too_long)], openai.RateLimitError),
        ([error(400, "unknown parameter")], openai.BadRequestError),
    ]:
        provider = Provider(script=script)
        with pytest.raises(raised):
            run(wrapped("chat", provider, is_async=is_async)[1], **request("chat", conversation("chat", 8)))
        assert len(provider.bodies) == len(script)


@both_ways
@pytest.mark.parametrize("failure", FAILURES)
def test_an_overflow_inside_a_responses_stream_is_retried(is_async, failure):
    provider = Provider(script=[[OPENED, failure]])
    _, create = wrapped("responses", provider, is_async=is_async)
    events = run(create, **request("responses", conversation("responses", 14), stream=True))
    assert [event.response.id for event in events] == ["refused", "resp2", "resp2"]
    assert provider.sizes[1] < provider.sizes[0] / 2
    assert all(stream.closed for stream in provider.streams)


def test_a_stream_is_not_restarted_after_output():
    provider = Provider(script=[[OPENED, {"type": "response.output_text.delta", "delta": "a"}, FAILURES[0]]])
    events = run(wrapped("responses", provider)[1], **request("responses", "hello", stream=True))
    assert events[-1].type == "response.failed"
    assert len(provider.bodies) == 1


@every_api
def test_a_stream_is_not_buffered_and_keeps_its_interface(api):
    provider = Provider()
    stream = wrapped(api, provider)[1](**request(api, conversation(api, 0), stream=True))
    assert isinstance(stream, openai.Stream | anthropic.Stream)
    assert (stream.response.status_code, provider.streams[0].served) == (200, 0)
    next(stream)
    assert provider.streams[0].served == 1
    stream.close()
    assert provider.streams[0].closed


@pytest.mark.parametrize(("options", "chunks"), [(openai.omit, 2), ({"include_usage": True}, 3), (None, 2)])
def test_only_a_caller_who_asks_sees_the_usage_chunk(options, chunks):
    create = wrapped("chat", Provider())[1]
    assert len(run(create, **request("chat", conversation("chat", 0), stream=True, stream_options=options))) == chunks


@every_api
@both_ways
def test_the_stream_helper(api, is_async):
    refusal = [OPENED, FAILURES[0]] if api == "responses" else error(400, TOO_LONG["message"])
    provider = Provider(script=[refusal])
    session, open_stream = wrapped(api, provider, name="stream", is_async=is_async)
    manager = open_stream(**request(api, conversation(api, 14)))
    final = {"chat": "get_final_completion", "responses": "get_final_response"}.get(api, "get_final_message")

    async def read():
        async with manager as stream:
            return await getattr(stream, final)()

    if is_async:
        assert asyncio.run(read()).id
    else:
        with manager as stream:
            assert getattr(stream, final)().id
    assert provider.sizes[0] > provider.sizes[1] == session.context_tokens
    assert all(stream.closed for stream in provider.streams)


@every_api
@both_ways
def test_parse(api, is_async):
    class Lookup(pydantic.BaseModel):
        key: str

    provider = Provider()
    session, parse = wrapped(api, provider, name="parse", is_async=is_async)
    tools = [openai.pydantic_function_tool(Lookup)] if api in ("chat", "responses") else []
    run(parse, **request(api, conversation(api, 1), tools=tools))
    assert names(provider.bodies[0]) == ["Lookup"] * len(tools) + ["read_result", "search_history"]
    assert session.context_tokens == provider.sizes[0]


def test_text_input_placeholders_and_tools_already_declared():
    provider = Provider()
    session, create = wrapped("responses", provider)
    create(model="m", input="hello", tools=openai.omit, instructions=openai.NOT_GIVEN, conversation=openai.omit)
    create(model="m", input="hello", tools=[{"type": "web_search"}, *session.tools("responses")])
    create(model="m", input=HUGE * 10)
    first, second, third = provider.bodies
    assert first == {"model": "m", "input": "hello", "tools": session.tools("responses")}
    assert second["tools"][1:] == first["tools"]
    assert "<persisted-output>" in third["input"][-1]["content"]


@pytest.mark.parametrize(("api", "field"), [("responses", "instructions"), ("anthropic", "system")])
def test_the_system_prompt_counts(api, field):
    _, create = wrapped(api, Provider(), Session(window=4000))
    with pytest.raises(ContextOverflow, match="the system prompt"):
        create(**request(api, conversation(api, 0), **{field: "rule " * 9000}))


def test_the_window_follows_the_request_unless_the_session_has_one():
    for options, window in [({}, 272_000), ({"window": 9000}, 9000), ({"model": "gpt-4o"}, 112_000)]:
        session, create = wrapped("chat", Provider(), Session(**options))
        create(model="gpt-5", messages=conversation("chat", 0))
        assert session.window == window


@streamed_or_not
@pytest.mark.parametrize(
    ("api", "state"),
    [
        ("responses", {"previous_response_id": "resp1"}),
        ("responses", {"conversation": "conv1"}),
        ("beta", {"thread": {"type": "continue", "previous_message_id": "x"}}),
    ],
)
def test_with_state_on_the_server_only_new_results_are_offloaded(api, state, stream):
    (call, pinned), (_, other) = turn(api, 0, HUGE, tool="rules"), turn(api, 1, HUGE)
    provider = Provider(output=call.get("content", [call]))
    session, create = wrapped(api, provider, Session(window=8000, policy=Policy(pinned_tools=["rules"])))
    run(create, **request(api, conversation(api, 0), stream=stream))
    run(create, **request(api, [pinned, other], stream=stream, **state))
    assert sent(provider.bodies[1])[0] == pinned
    assert "<persisted-output>" in json.dumps(sent(provider.bodies[1])[1])

    provider.limit = 100
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)):
        run(create, **request(api, [other], **state))
    assert (len(provider.bodies), session.window) == (3, 8000)


def test_partials_and_lambdas_serve():
    provider, session = Provider(), Session(window=9000)
    theirs = {"name": "read", "input_schema": {"type": "object"}}
    create = method("anthropic", provider=provider, is_async=True)
    arguments = request("anthropic", conversation("anthropic", 0))
    run(session.wrap_model(functools.partial(create, tools=[theirs])), **arguments)
    hidden = session.wrap_model(lambda **request: create(**request), format="anthropic")
    for stream in (False, True):
        run(hidden, tools=[theirs], stream=stream, **arguments)
    assert [body["tools"] for body in provider.bodies] == [[theirs, *session.tools("anthropic")]] * 3


@every_api
def test_what_cannot_be_wrapped_is_refused(api):
    for wrong in (method(api).__self__, method(api, "with_raw_response").create):
        with pytest.raises(InvalidInput, match="wrap_model takes"):
            Session().wrap_model(wrong)


@every_api
def test_async_work_stays_off_the_event_loop(api):
    threads = set()
    session = Session(window=9000, redact=lambda text: threads.add(threading.get_ident()) or text)
    run(wrapped(api, Provider(), session, is_async=True)[1], **request(api, conversation(api, 0) + turn(api, 0, HUGE)))
    assert threads
    assert threading.get_ident() not in threads


def test_usage_goes_to_the_request_that_it_answers():
    provider = Provider()
    session, create = wrapped("chat", provider)
    slow = create(**request("chat", conversation("chat", 20), stream=True))
    create(**request("chat", [{"role": "user", "content": "Another agent's question."}]))
    list(slow)
    assert session.context_tokens == provider.sizes[1]


@pytest.mark.parametrize("api", APIS[:3])
def test_a_long_run_in_a_small_window_with_a_manual_compaction_and_a_restart(api):
    provider, history, events = Provider(limit=12_000), conversation(api, 0), []
    for n in range(100):
        if n in (0, 50):
            session, create = wrapped(api, provider, Session("long", window=12_000, on_event=events.append))
        if n == 70:
            session.compact_next("the totals")
        history += turn(api, n, report(n, lines=10))
        create(**request(api, history))
    rewrites = sum(sent(b)[: len(sent(a))] != sent(a) for a, b in pairwise(provider.bodies))
    assert 2 <= rewrites == [event.kind for event in events].count("compacted") < 10
    assert max(provider.sizes) <= 12_000
    assert "entry 3-7" in session.call_tool("search_history", {"query": "entry 3-7"})


def test_two_conversations_share_a_client_and_nothing_else():
    provider = Provider()
    create = method("chat", provider=provider)

    def converse(user):
        session = Session(user, window=9000)
        session.wrap_model(create)(
            **request("chat", conversation("chat", 0) + turn("chat", 0, f"{HUGE}secret of {user}"))
        )
        return session.call_tool("search_history", {"query": "secret"})

    ann, bob = ThreadPoolExecutor().map(converse, ["ann", "bob"])
    assert ("of ann" in ann, "of bob" in ann, "of ann" in bob, "of bob" in bob) == (True, False, False, True)


def test_the_example_runs(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "plain_sdk.py"), run_name="__main__")
    assert re.findall(r"(\w+)-04711: lost", capsys.readouterr().out) == ["ann", "bob"]


def test_the_older_functions_get_no_tools_beside_them():
    provider = Provider()
    _, create = wrapped("chat", provider)
    functions = [{"name": "read", "description": report(0)}]
    create(**request("chat", conversation("chat", 1), functions=functions))
    assert "tools" not in provider.bodies[0]
    assert provider.bodies[0]["functions"] == functions


@pytest.mark.parametrize(
    "refusal",
    [
        "registry.ollama.ai/library/gemma3:latest does not support tools",
        "This model doesn't support tool use.",
        '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set',
    ],
)
@pytest.mark.parametrize("name", ["create", "parse"])
def test_a_model_that_takes_no_tools_is_sent_none_of_ours(refusal, name):
    provider = Provider(script=[error(400, refusal)])
    _, create = wrapped("chat", provider, name=name)
    for _ in range(2):
        assert create(**request("chat", conversation("chat", 0))).choices[0].message.content == "ok"
    create(**request("chat", conversation("chat", 0), model="another"))
    assert ["tools" in body for body in provider.bodies] == [True, False, False, True]


@both_ways
@streamed_or_not
def test_a_new_session_knows_for_an_hour_that_a_model_takes_no_tools(is_async, stream, monkeypatch):
    provider = Provider(script=[error(400, "gemma3 does not support tools")])
    start = time.time()
    for minutes in (0, 1, 59, 61):
        monkeypatch.setattr(time, "time", lambda minutes=minutes: start + 60 * minutes)
        _, create = wrapped("chat", provider, Session("s"), is_async=is_async)
        assert run(create, **request("chat", conversation("chat", 0), stream=stream))
    assert ["tools" in body for body in provider.bodies] == [True, False, False, False, True]


def test_a_caller_who_declares_tools_gets_ours_after_an_earlier_refusal():
    provider = Provider(script=[error(400, "gemma3 does not support tools")])
    _, create = wrapped("chat", provider)
    create(**request("chat", conversation("chat", 0)))
    create(**request("chat", conversation("chat", 0), tools=[{"type": "function", "function": {"name": "read"}}]))
    assert names(provider.bodies[-1]) == ["read", "read_result", "search_history"]


def test_a_model_that_takes_no_tools_is_not_told_to_call_ours():
    provider = Provider(script=[error(400, "gemma3 does not support tools")])
    _, create = wrapped("chat", provider, Session(window=4000))
    messages = conversation("chat", 12)
    messages[-1]["content"] = HUGE
    create(**request("chat", messages))

    refused, answered = (json.dumps(body["messages"]) for body in provider.bodies)
    assert "read_result" in refused
    assert "<persisted-output>" in answered
    assert "none of your tools reads it back" in answered
    assert not re.search("read_result|search_history", answered)


def test_a_refusal_of_the_callers_own_tools_passes():
    provider = Provider(script=[error(400, "gemma3 does not support tools")])
    _, create = wrapped("chat", provider)
    with pytest.raises(openai.BadRequestError):
        create(**request("chat", conversation("chat", 0), tools=[{"type": "function", "function": {"name": "read"}}]))
    assert len(provider.bodies) == 1


def test_tools_and_stream_options_may_stand_in_the_extra_body():
    provider = Provider()
    _, create = wrapped("chat", provider)
    extra = {"tools": [{"type": "web_search", "name": "web"}], "stream_options": {"include_usage": True}, "top_k": 3}
    events = run(create, **request("chat", conversation("chat", 1), stream=True, extra_body=extra))
    assert names(provider.bodies[0]) == ["web", "read_result", "search_history"]
    assert provider.bodies[0]["top_k"] == 3
    assert events[-1].usage


def test_a_thread_in_the_extra_body_is_not_compacted():
    provider = Provider()
    _, create = wrapped("anthropic", provider, Session(window=4000))
    history = conversation("anthropic", 20)
    create(**request("anthropic", history, extra_body={"thread": {"type": "continue", "previous_message_id": "m"}}))
    assert len(sent(provider.bodies[0])) == len(history)


class Audit(pydantic.BaseModel):
    verdict: str = pydantic.Field(description=report(0, lines=300))


SCHEMA = {"type": "json_schema", "name": "audit", "schema": Audit.model_json_schema()}


@pytest.mark.parametrize(
    ("api", "name", "output"),
    [
        ("chat", "create", {"response_format": {"type": "json_schema", "json_schema": SCHEMA}}),
        ("chat", "parse", {"response_format": Audit}),
        ("responses", "create", {"text": {"format": SCHEMA}}),
        ("responses", "parse", {"text_format": Audit}),
        ("anthropic", "create", {"output_config": {"format": SCHEMA}}),
        ("anthropic", "parse", {"output_format": Audit}),
    ],
)
def test_the_schema_of_the_answer_is_counted(api, name, output):
    provider = Provider()
    _, create = wrapped(api, provider, Session(window=3000), name)
    with pytest.raises(ContextOverflow, match="the schema of the answer"):
        create(**request(api, conversation(api, 0), **output))
    assert not provider.bodies
