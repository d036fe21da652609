"""Compacting once the provider's cache has expired, and turning Anthropic's on."""

import copy
import json
import time

import pytest
from anthropic.types import ToolUseBlock

from resultstore import Policy, Session
from tests.calling.provider import conversation, error, method, request
from tests.notes.model import NOTES, Agent, Model
from tests.support.providers import Anthropic, markers_in

CLAUDE = "claude-sonnet-5"
WINDOW = 20_000
SMALL, LARGE = 20, 34  # turns: under and over two thirds of the trigger


@pytest.fixture
def pause(monkeypatch):
    real, passed = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + 60 * sum(passed))
    return passed.append


def claude_usage(tokens, ttl=None):
    usage = {"input_tokens": 0, "cache_read_input_tokens": 0, "cache_creation_input_tokens": tokens}
    return usage | {"cache_creation": {f"ephemeral_{ttl}_input_tokens": tokens}} if ttl else usage


def chat_usage(tokens):
    return {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": tokens // 2}}


@pytest.fixture
def compacts_after(pause):
    def compacts_after(minutes, model=CLAUDE, usage=claude_usage, turns=LARGE, marker=None, **policy):
        history, events = conversation("anthropic", turns), []
        if marker:
            history[-1]["content"][0]["cache_control"] = {"type": "ephemeral", "ttl": marker}
        options = {"model": model, "window": WINDOW, "policy": Policy(**policy), "on_event": events.append}
        session = Session(**options)
        session.prepare(history)
        session.record_usage(usage(session.context_tokens))
        assert events == []
        pause(minutes)
        Session(session.id, **options).prepare([*history, {"role": "assistant", "content": "Done."}, history[0]])
        return [event.data["cold_cache"] for event in events] == [True]

    return compacts_after


def test_a_caller_that_stops_reporting_usage_is_not_taken_to_pause_for_good(pause):
    events = []
    session = Session(model=CLAUDE, window=WINDOW, on_event=events.append)
    session.prepare(conversation("anthropic", 1))
    session.record_usage(claude_usage(session.context_tokens))
    for turns in range(2, 90):
        pause(1)
        session.prepare(conversation("anthropic", turns))
    cold = [event.data["cold_cache"] for event in events if event.kind == "compacted"]
    assert len(cold) >= 3 and not any(cold[1:])


CLAUDES_TURNS = 22  # its tokens are smaller


def test_the_markers_and_the_usage_give_claudes_lifetime(compacts_after):
    def compacts(minutes, **more):
        return compacts_after(minutes, turns=CLAUDES_TURNS, **more)

    assert [compacts(4), compacts(6)] == [False, True]
    assert [compacts(59, marker="1h"), compacts(61, marker="1h")] == [False, True]
    hourly = {"usage": lambda tokens: claude_usage(tokens, "1h")}
    assert [compacts(59, **hourly), compacts(61, **hourly)] == [False, True]


def test_the_name_gives_that_of_newer_gpts(compacts_after):
    assert [compacts_after(minutes, "gpt-5.6", chat_usage) for minutes in (29, 31)] == [False, True]


def test_nothing_happens_where_it_is_unknown_small_or_the_users_choice(compacts_after):
    assert not compacts_after(600, "gpt-4.1", chat_usage)
    assert not compacts_after(600, "deepseek-chat", marker="5m")
    assert not compacts_after(600, "gpt-5.6", lambda tokens: {"prompt_tokens": tokens})
    assert not compacts_after(600, "gpt-5.6", chat_usage, turns=SMALL)
    assert not compacts_after(600, "gpt-5.6", chat_usage, compact_at=17_000)


def agent_at(turns, **settings):
    agent = Agent("responses", window=WINDOW)
    agent.settings = {"model": "gpt-5.6", **settings}
    while agent.steps < turns:
        agent.step()
    return agent


def test_a_requests_own_lifetime_counts(pause):
    agent = agent_at(LARGE - 4, prompt_cache_options={"ttl": "12h"})
    pause(600)
    agent.step()
    assert not agent.told("compacted")
    pause(721)
    agent.step()
    assert agent.told("compacted")


def test_the_end_of_a_turn_is_the_last_warm_moment(pause):
    agent = agent_at(LARGE - 5)
    assert agent.model.asked == []
    agent.model.calls_tools = False
    agent.step()
    agent.step()
    assert len(agent.model.asked) == 1
    pause(31)
    agent.step()
    assert agent.sees(NOTES)


def test_notes_are_never_asked_for_on_a_cold_cache(pause):
    agent = agent_at(LARGE - 4)
    pause(31)
    agent.session.compact_next("the totals")
    agent.step()
    assert agent.told("compacted")
    assert agent.model.asked == []
    assert "not in the prompt cache" in agent.told("notes_skipped")[0].message


def test_nor_where_claude_has_no_cache():
    agent = Agent("anthropic", policy=Policy(add_cache_control=False))
    agent.settings, agent.model.cached_share = {"model": CLAUDE}, 0
    agent.until("compacted")
    assert agent.model.asked == []
    assert len(agent.told("notes_skipped")) == 1
    assert markers_in(agent.model.ordinary) == []


# cache_control


def marked(history, **more):
    model = Model()
    Session().wrap_model(method("anthropic", provider=model))(**request("anthropic", history, **more))
    return model.ordinary[0]


def test_the_cache_is_turned_on_from_the_second_request():
    assert "cache_control" not in marked(conversation("anthropic", 0))
    body = marked(conversation("anthropic", 1))
    assert body["cache_control"] == {"type": "ephemeral"}
    assert body["messages"] == conversation("anthropic", 1)


def test_a_marker_on_an_sdk_object_is_the_callers_own():
    history = conversation("anthropic", 1)
    call = ToolUseBlock(**history[1]["content"][0])
    call.cache_control = {"type": "ephemeral", "ttl": "1h"}
    history[1]["content"] = [call]
    assert list(markers_in(marked(history))) == [call.cache_control]


def test_the_cache_is_left_off_while_requests_come_too_far_apart_to_read_it(pause):
    model, marks = Model(), []
    for turns, minutes in enumerate([0, 6, 6, 6, 60, 1, 6], 1):
        pause(minutes)
        create = Session("s").wrap_model(method("anthropic", provider=model))
        create(**request("anthropic", conversation("anthropic", turns)))
        marks.append("cache_control" in model.ordinary[-1])
    assert marks == [True, True, True, False, False, True, True]


HOURLY = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}


@pytest.mark.parametrize(
    "own",
    [
        HOURLY,
        {"extra_body": HOURLY},
        {"system": [{"type": "text", "text": "Be exact.", **HOURLY}]},
        {"tools": [{"name": "read", "input_schema": {"type": "object"}, **HOURLY}]},
    ],
)
def test_the_callers_own_marker_is_the_only_one(own):
    assert markers_in(marked(conversation("anthropic", 1), **own)) == [HOURLY["cache_control"]]


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_server_that_refuses_it_at_the_top_gets_it_on_the_last_block(is_kept):
    model, refused = Model(), []

    def gateway(http):
        if "cache_control" in json.loads(http.content):
            refused.append(http)
            return error(400, "cache_control: Extra inputs are not permitted")
        return model(http)

    def wrapped():
        return Session("s").wrap_model(method("anthropic", provider=gateway))

    kept = wrapped()
    history = conversation("anthropic", 2)
    before = copy.deepcopy(history)
    for messages in (history, [*history, {"role": "assistant", "content": "Done."}, history[0]]):
        create = kept if is_kept else wrapped()
        create(**request("anthropic", messages))
        body = model.ordinary[-1]
        Anthropic().accept(body["messages"])
        assert markers_in(body) == markers_in(body["messages"][-1]) == [{"type": "ephemeral"}]
    assert (len(refused), history) == (1, before)
