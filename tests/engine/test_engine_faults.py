"""Faults that users of other libraries have met."""

import json
import re

import pytest

from resultstore import ContextOverflow
from tests.support.conversations import WRITERS, Call, Result, history, prose, strings, text_of, turn
from tests.support.providers import PROVIDERS, Anthropic, Chat, Rejected, Responses, png

every_format = pytest.mark.parametrize("format", PROVIDERS)


def batch(format, texts, ids=None, tool="shell"):
    write, ids = WRITERS[format], ids or [f"c{n}" for n in range(len(texts))]
    return write.reply("", [Call(id, tool) for id in ids]) + write.results(list(map(Result, ids, texts)))


def handles(view):
    return re.findall(r"r_[a-z0-9]{8}", text_of(view))


@every_format
def test_parallel_calls_stay_or_go_with_all_their_results(start, events, format):
    session, messages = start(4000), history(0, format=format)
    for n in range(20):
        messages += batch(format, [prose(100 + 90 * i, f"{n}.{i}") for i in range(3)], [f"c{n}.{i}" for i in range(3)])
        view = session.prepare(messages)
        PROVIDERS[format](4000).accept(view)
        assert view[-1] == messages[-1]
    assert len(events.of("compacted")) >= 3


def test_a_reasoning_item_stays_with_its_call(start):
    session, provider, messages = start(3000), Responses(3000), history(0, format="responses")
    for n in range(20):
        provider.remember(items := turn(n, format="responses", thought=("Let me see.", n + 1)))
        messages += items
        provider.accept(view := session.prepare(messages))
    assert len(view) < len(messages) and view[-3:] == messages[-3:]


@every_format
def test_earlier_bytes_stay_until_the_next_compaction_across_restarts(start, events, format):
    session, messages, last = start(), history(0, format=format), ""
    for n in range(60):
        session = start() if n % 7 == 0 else session
        messages += turn(n, 5000 if n % 11 == 0 else 300, format)
        compactions = len(events.of("compacted"))
        sent = json.dumps(session.prepare(messages))
        assert sent.startswith(last[:-1]) == (len(events.of("compacted")) == compactions)
        last = sent
    assert 2 <= len(events.of("compacted")) <= 6


@every_format
@pytest.mark.parametrize(("count", "characters"), [(40, 5900), (200, 60_000)])
def test_a_large_batch_fits_stubs_and_all(start, format, count, characters):
    session, body = start(32_000), prose(characters // 4)[:characters]
    texts = [f"{n}\n{body}" for n in range(count)]
    view = session.prepare(history(0, format=format) + batch(format, texts))
    PROVIDERS[format](32_000).accept(view)
    assert set(texts) <= {*map(session.get, set(handles(view))), *strings(view)}


def test_a_replacement_is_never_longer_than_what_it_replaces(start):
    texts = [prose(400)[:length] for length in (39, 41, 70, 90, 150, 400, 1500)]
    view = start(max_result_bytes=40).prepare(history(0) + batch("chat", texts))
    shown = [message["content"] for message in view[2:]]
    assert all(len(new) <= len(old) for new, old in zip(shown, texts, strict=True))
    assert shown[:3] == texts[:3] and len(shown[-1]) < 1500


@every_format
def test_odd_call_ids_pair_by_occurrence_and_are_sent_unchanged(start, root, format):
    ids = ["", "", "same", "same", "x" * 1500, "../../escape"]
    write, texts = WRITERS[format], [prose(3000, n) for n in range(6)]
    calls = [Call(id, "rules" if n == 3 else "shell") for n, id in enumerate(ids)]
    messages = history(0, format=format) + write.reply("", calls) + write.results(list(map(Result, ids, texts)))
    session = start(pinned_tools=["rules"])
    view = session.prepare(messages)
    PROVIDERS[format](8000).accept(view)
    assert [text in text_of(view) for text in texts] == [False, False, False, True, False, False]
    assert [s for s in strings(view) if s in ids[2:]] == [s for s in strings(messages) if s in ids[2:]]
    assert not [path for path in root.parent.rglob("*") if re.search("escape|same|xxxx", path.name)]


@pytest.mark.parametrize(
    "shape", ["<persisted-output>\nr_aaaaaaaa: 1.0 MB, {}\n</persisted-output>", "{}</persisted-output>"]
)
def test_an_output_that_imitates_a_stub_is_offloaded_like_any_other(start, shape):
    session, text = start(), shape.format(prose(3000))
    messages = history(0) + turn(0, text=text)
    stub = session.prepare(messages)[-1]["content"]
    assert (stub.count("<persisted-output>"), stub.count("</persisted-output>")) == (1, 1)
    assert session.get(handles(stub)[0]) == text


def test_arguments_are_never_shortened_in_place(start, events):
    session, write, messages = start(), WRITERS["chat"], history(0)
    for n in range(25):
        messages += write.reply("", [Call(f"c{n}", "write", {"content": prose(700, n)})])
        messages += write.results([Result(f"c{n}", prose(200, -n))])
        assert all(message in messages for message in session.prepare(messages) if "tool_calls" in message)
    assert events.of("compacted")


def test_a_file_read_again_shows_its_content(start):
    session, file = start(), prose(600)
    messages = history(0) + turn(0, text=file) + turn(1, text=file) + turn(2)
    assert session.prepare(messages) == messages
    assert file not in text_of(view := session.compact(messages))
    assert "repeated above" not in text_of(view)
    assert session.prepare(messages + turn(3, text=file))[-1]["content"] == file


def test_a_reserved_part_past_the_trigger_does_not_compact_on_every_turn(start, events):
    session = start(32_000, pinned_tools=["rules"], compact_at=5000)
    messages = history(0) + turn(0, 6000, tool="rules")
    for n in range(1, 41):
        messages += turn(n, 100)
        session.prepare(messages)
    assert 1 <= len(events.of("compacted")) <= 8  # one turn in five; a full digest takes half of the little room


def test_a_newest_turn_past_the_trigger_is_left_alone(start, events):
    session, messages = start(128_000, compact_at=2000), history(0) + turn(0, 6000)
    assert [session.prepare(messages) for _ in range(3)] == [messages] * 3
    assert not events


@every_format
@pytest.mark.parametrize("write_back", [False, True])
def test_rules_stay_verbatim_over_many_compactions(start, format, write_back):
    write, rule, skill = WRITERS[format], "Whatever happens, do not touch prod-db-7.", prose(200, "skill")
    messages = history(1, format=format) + write.reply("Go on?") + write.user(rule)
    messages += turn(1, format=format, tool="skill", text=skill)
    for n in range(2, 32):
        messages += turn(n, format=format) + (write.reply("Done.") + write.user(f"Next: {n}") if n % 6 == 0 else [])
        if n % 5 == 0:
            view = start(pinned_tools=["skill"]).compact(messages)
            messages = view if write_back else messages
            assert text_of(view).count(rule) == 1 and skill in strings(view)
            assert "Find the fault in the build." in text_of(view)


@every_format
def test_an_image_counts_by_its_dimensions(start, format):
    session, messages = start(), WRITERS[format].user("What is this?", png(400, 400, padding=3_000_000))
    assert session.prepare(messages) == messages
    assert session.context_tokens < 400


def test_han_text_counts_by_its_script(start):
    session, text = start(32_000), "我们今天讨论数据库迁移的问题" * 3600
    view = session.prepare([{"role": "user", "content": text}])
    Chat(32_000).accept(view)
    assert session.get(handles(view)[0]) == text


@pytest.mark.parametrize("fixed", [{"system": prose(4000)}, {"tools": [{"name": "t", "description": prose(4000)}]}])
def test_tools_and_the_system_prompt_count(start, fixed):
    messages = history(14, format="anthropic")
    assert start().prepare(messages) == messages
    Anthropic(8000).accept(start().prepare(messages, **fixed), **fixed)


def test_only_text_meant_for_the_model_changes(start):
    messages = history(1, 5000, "anthropic")
    result, unknown = messages[-1]["content"][0], {"type": "browser_state", "tabs": [1]}
    result |= {
        "is_error": True,
        "toolset_name": "web",
        "content": [unknown, {"type": "text", "text": prose(5000), "x": 1}],
    }
    messages[-1]["artifact"] = {"rows": [1, 2]}
    view = start().prepare(messages)
    stub = view[-1]["content"][0]["content"][1]["text"]
    result["content"][1]["text"] = stub
    assert stub.startswith("<persisted-output>") and view == messages


@pytest.mark.parametrize(
    ("item", "fields"),
    [
        ("custom_tool_call", {"output": "{}"}),
        ("shell_call", {"output": [{"stdout": "{}", "stderr": None, "outcome": {"type": "exit", "exit_code": 1}}]}),
        ("apply_patch_call", {"output": "{}", "status": "failed"}),
    ],
)
def test_each_kind_of_responses_output_keeps_its_shape(start, item, fields):
    def output(text):
        filled = json.loads(json.dumps(fields).replace('"{}"', json.dumps(text)))
        return {"type": f"{item}_output", "call_id": "c", **filled}

    view = start().prepare([*history(0), {"type": item, "call_id": "c", "input": "go"}, output(prose(5000))])
    assert view[-1] == output(next(text for text in strings(view) if text.startswith("<persisted-output>")))


@every_format
@pytest.mark.parametrize("missing", ["call", "result"])
@pytest.mark.parametrize("where", [0, 10, 28, 29])
def test_a_broken_history_is_not_made_worse(start, format, missing, where):
    turns = [turn(n, format=format) for n in range(30)]
    broken = turns[where].pop(missing == "result")
    whole = turns[where][0]
    view = start().prepare(history(0, format=format) + [message for pair in turns for message in pair])
    ids = [text for text in strings(view) if re.fullmatch(r"call_\d+", text)]
    assert {id for id in ids if ids.count(id) != 2} <= {f"call_{where}"}
    assert broken not in view and len(text_of(view)) < 32_000
    assert where < 29 or view[-1] == whole


@pytest.mark.parametrize(
    ("messages", "options", "culprit"),
    [
        (history(1), {"system": prose(9000)}, "the system prompt"),
        ([{"role": "system", "content": prose(9000)}], {}, "the system prompt"),
        (history(1), {"system": "Hi.", "tools": [{"name": "t", "description": prose(9000)}]}, "the tool schemas"),
        (history(3) + turn(3, 9000, tool="rules") + turn(4), {}, "the results of the pinned tool rules"),
        (history(0) + turn(0, 2500, tool="rules"), {"system": prose(6500)}, "the system prompt"),
        ([*history(3), {"role": "developer", "content": prose(9000)}], {}, "the system and developer messages"),
        (
            history(3)
            + WRITERS["chat"].reply("", [Call("c", "write", {"text": prose(9000)})])
            + batch("chat", ["ok"], ["c"])[1:],
            {},
            "the arguments of tool calls",
        ),
    ],
)
def test_overflow_names_the_largest_fixed_part(start, messages, options, culprit):
    session = start(pinned_tools=["rules"])
    with pytest.raises(ContextOverflow, match=f"window of 8,000 tokens, because {culprit} "):
        session.prepare(messages, **options)
    assert session.prepare(history(1)) == history(1)


@pytest.mark.parametrize(
    ("format", "spoil", "complaint"),
    [
        ("chat", lambda m: m.pop(1), "must answer"),
        ("chat", lambda m: m.pop(2), "must be followed"),
        ("chat", lambda m: m[2].update(content=prose(2000)), "too long"),
        ("responses", lambda m: m.pop(1), "required reasoning"),
        ("responses", lambda m: m.pop(2), "following item"),
        ("responses", lambda m: m.pop(), "no tool output"),
        ("anthropic", lambda m: m.pop(0), "first message"),
        ("anthropic", lambda m: m.pop(), "end with a user"),
        ("anthropic", lambda m: m[2]["content"].insert(0, {"type": "text", "text": "Hi"}), "come first"),
        ("anthropic", lambda m: m[0].update(content=" "), "blank"),
        ("anthropic", lambda m: m[2]["content"][0].update(content="cut"), "different conversation"),
        ("anthropic", lambda m: m[3]["content"].pop(0), "unbroken run"),
        ("anthropic", lambda m: [x["content"][-1].update(cache_control={"type": "e"}) for x in m], "maximum of 4"),
    ],
)
def test_the_providers_are_strict(format, spoil, complaint):
    provider, messages = PROVIDERS[format](1000), history(0, format=format)
    for n in range(3):
        messages += turn(n, 50, format, thought=("Hm.", provider.sign(messages) if format == "anthropic" else n))
    if format == "responses":
        provider.remember(messages)
    provider.accept(messages)
    spoil(messages)
    with pytest.raises(Rejected, match=complaint):
        provider.accept(messages)
