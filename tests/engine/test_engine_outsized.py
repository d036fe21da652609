"""Requests of which one part is too large, or is counted otherwise than we would."""

import copy

import pytest

from resultstore import Policy, Session
from resultstore.digest.writer import write_digest
from resultstore.engine.calibration import usual_scale
from tests.support.conversations import WRITERS, Call, Result, history, prose, strings, text_of, turn
from tests.support.providers import PROVIDERS, Anthropic, Chat, png

TOO_MANY_IMAGES = ValueError("Too much media: 0 document pages + 101 images > 100")


def images_in(view):
    return text_of(view).count("iVBORw0KGgo")


def digest_tokens(view):
    return Chat().count([text for text in strings(view) if text.startswith("<conversation-digest")])


@pytest.mark.parametrize("format", PROVIDERS)
def test_a_call_larger_than_the_window_goes_once_the_user_has_gone_on(start, format):
    write, session = WRITERS[format], start()
    messages = history(1, format=format) + write.reply("", [Call("c", "write", {"text": f"marker-77 {prose(9000)}"})])
    messages += write.results([Result("c", "ok")]) + write.user("Are you there?")
    view = session.prepare(messages)
    PROVIDERS[format](8000).accept(view)
    assert "Are you there?" in text_of(view[-1])
    assert "marker-77" in session.call_tool("search_history", {"query": "marker-77"})


def test_the_questions_attachment_stays_if_it_is_likely_to_fit_and_else_goes_with_a_warning(start, events):
    messages = [*history(3, format="anthropic"), *WRITERS["anthropic"].user("What is this?", png(1900, 1900))]
    view = start(5200).prepare(messages)
    Anthropic(5200).accept(view)
    assert images_in(view) == 1 and not events.of("question_offloaded")
    assert images_in(start(4000).prepare(messages)) == 0
    assert [event.data for event in events.of("question_offloaded")] == [{"count": 1}]


def test_a_digest_that_passes_its_budget_is_written_smaller(start, monkeypatch):
    def generous(ledger, in_view, brief, counter):
        digest = write_digest(ledger, in_view, brief, counter)
        return digest._replace(tokens=brief.budget + 5)

    monkeypatch.setattr("resultstore.digest.writer.write_digest", generous)
    messages = [*history(3, format="anthropic"), *WRITERS["anthropic"].user("What is this?", png(1900, 1900))]
    view = start(5200).prepare(messages)
    Anthropic(5200).accept(view)
    assert images_in(view) == 1


@pytest.mark.parametrize(
    ("window", "newest"),
    [
        (3000, WRITERS["chat"].reply("Done.") + WRITERS["chat"].user("What is this?", png(1500, 1500))),
        (
            3000,
            WRITERS["chat"].reply("", [Call("c", "write", {"text": prose(2600)})])
            + WRITERS["chat"].results([Result("c", "ok")]),
        ),
    ],
    ids=["attachment", "call"],
)
def test_a_retry_gets_the_same_request_when_one_part_nearly_fills_the_window(start, events, window, newest):
    session, messages = start(window), history(0)
    for n in range(8):
        messages += turn(n, 200)
    session.record_usage(Chat().accept(session.prepare(messages)))
    messages += newest
    first = copy.deepcopy(session.prepare(messages))
    assert session.prepare(messages) == first
    assert start(window).prepare(messages) == first
    assert len(events.of("compacted")) == 1


def test_too_many_images_cost_the_old_ones_first_and_not_the_window(start):
    write, session = WRITERS["anthropic"], start(128_000)
    messages = history(0, format="anthropic")
    for n in range(2):
        calls = [Call(f"c{n}.{i}", "shot") for i in range(8)]
        messages += write.reply("", calls) + write.results([Result(call.id, "Taken.", image=True) for call in calls])
    counts = []
    for _ in range(3):
        view = session.prepare(messages)
        Anthropic().accept(view)
        counts.append(images_in(view))
        assert session.recover(TOO_MANY_IMAGES)
    assert counts[:2] == [16, 8] and counts[2] <= 4
    assert session.window == 128_000


def test_large_new_results_give_way_to_the_digest(start):
    messages = history(0)
    for n in range(60):
        messages += turn(n, text="\n".join(f"order ORD-{n}-{line} is at 4{line}.50 EUR" for line in range(20)))
    usual = digest_tokens(start().prepare(messages + turn(60, 20)))
    view = start(tool_limits={"shell": None}).prepare(messages + turn(61, 5200))
    assert digest_tokens(view) > 0.9 * usual and "<persisted-output>" in view[-1]["content"]


@pytest.mark.parametrize(
    ("model", "scale"),
    [
        ("claude-opus-4-7", 1.53),
        ("anthropic/claude-sonnet-5.5", 1.53),
        ("us.anthropic.claude-fable-5-1-v1:0", 1.53),
        ("claude-sonnet-4-20250514", 1),
        ("claude-opus-4-6", 1),
        ("claude-3-7-sonnet-latest", 1),
        ("gpt-5", 1),
    ],
)
def test_the_usual_scale_of_a_model(model, scale):
    assert usual_scale(model) == scale


def test_the_first_request_to_a_model_with_a_finer_tokenizer_fits(root):
    messages = history(20, format="anthropic")
    view = Session(root=root, window=8000, model="claude-opus-4-7").prepare(messages)
    Anthropic(8000, scale=1.53).accept(view)


@pytest.mark.parametrize("policy", [{"max_result_bytes": 50_000}, {"tool_limits": {"shell": 50_000}}])
def test_a_limit_that_the_user_sets_is_not_lowered_for_the_window(start, policy):
    session, output = start(24_000, **policy), prose(9000)
    assert 24_000 * 1.6 < len(output) < 50_000
    assert session.offload(output, "shell") is output
    assert session.prepare(history(0) + turn(0, text=output))[-1]["content"] == output


@pytest.mark.parametrize("limit", [100, 500, 900])
def test_a_stub_keeps_within_a_small_limit(start, limit):
    assert len(start(max_result_bytes=limit).offload(prose(2000)).encode()) <= limit


def test_a_skill_is_pinned_unless_its_tool_has_a_limit(root):
    skill = prose(15_000)
    for tool in ("load_skill", "mcp__docs__load_skill"):
        assert Session(root=root).offload(skill, tool) is skill
        assert skill in strings(Session(root=root).compact(history(0) + turn(0, tool=tool, text=skill) + turn(1)))
    assert Session(root=root, policy=Policy(tool_limits={"load_skill": 9000})).offload(skill, "load_skill") != skill


def test_a_sub_agents_request_in_between_does_not_change_what_an_overflow_teaches(root):
    session, sizes = Session(root=root), []

    def provider(messages, **_):
        sizes.append(len(messages))
        if len(sizes) == 1:
            create(model="m", messages=history(0, question="You are a sub-agent."))
            raise ValueError("Your input exceeds the context window")
        return {}

    create = session.wrap_model(provider)
    create(model="m", messages=history(40))
    assert sizes[2] < sizes[0] and session.window > 9000
