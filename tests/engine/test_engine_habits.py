"""What callers do with their histories and with views."""

import asyncio
import copy
import datetime
import json

import pytest

from resultstore import Policy, Session
from resultstore.errors import InvalidInput
from resultstore.storage import Store
from tests.support.conversations import WRITERS, Call, Result, history, png, prose, strings, text_of, turn
from tests.support.providers import PROVIDERS, Anthropic, Chat, markers_in, without_markers

every_format = pytest.mark.parametrize("format", PROVIDERS)
DIGEST, MARKER = "<conversation-digest id=", {"type": "ephemeral"}


def user(text):
    return {"role": "user", "content": text}


def turns(first, last, format="chat"):
    return [message for n in range(first, last) for message in turn(n, format=format)]


def archived(root, kind):
    store = Store(root, "s")
    notes = [note for name in store.sources() if name.startswith("a-") for note in store.read_archive(name)]
    return [note.text for note in notes if note.kind == kind]


@pytest.mark.parametrize(
    "messages", [[], [{"role": "system", "content": "Hi"}, {"role": "developer", "content": "Ho"}]]
)
def test_nothing_to_manage(start, root, messages):
    session = start()
    assert session.prepare(messages) == session.compact(iter(messages)) == messages
    assert session.prepare(messages + history(0)) == messages + history(0)
    assert not root.exists()
    assert session.prepare(messages + history(2)) == messages + history(2)
    assert [path.name for path in root.rglob("*") if path.is_file()] == ["state"]


def test_a_marker_set_on_each_view_reaches_neither_the_history_nor_the_next_view(start):
    session, messages = start(), history(0, format="anthropic")
    for n in range(40):
        messages += turn(n, 5000 if n == 3 else 300, "anthropic")
        view = session.prepare(messages)
        assert not markers_in(view)
        view[-1]["content"][-1]["cache_control"] = MARKER
        assert not markers_in(messages)


@pytest.mark.parametrize("extra", [1, b"bytes", datetime.date(2026, 3, 1), {3, 4}, object()])
def test_no_two_views_share_a_message_and_unknown_values_pass_as_they_are(start, extra):
    session, messages = start(), history(2, format="anthropic")
    messages[1]["x_vendor"] = extra
    first, second = session.prepare(messages), session.prepare(messages)
    second[1]["content"][0].clear()
    second[2].clear()
    assert first == messages == session.prepare(first)


def test_a_long_conversation_holds_on_to_only_its_latest_views(start, events):
    session, messages = start(128_000), history(0)
    views = [session.prepare(messages := messages + turn(n, 5)) for n in range(20)]
    session.record_usage(Chat().accept(views[-3]), views[-3])
    assert not events
    session.record_usage(Chat().accept(views[0]), views[0])
    assert events.of("usage_ignored")


def test_a_marker_on_a_removed_block_moves_to_the_digest_and_off_it(start):
    session, messages = start(), history(8, format="anthropic")
    messages[2]["content"][0]["cache_control"] = MARKER
    view = session.compact(messages)
    assert markers_in(view) == markers_in(view[0]) == [MARKER]
    del messages[2]["content"][0]["cache_control"]
    assert session.prepare(messages) == start().prepare(messages) == without_markers(view)


@every_format
def test_a_new_system_prompt_keeps_the_compaction(start, format):
    view = start().compact([{"role": "system", "content": "Monday"}, *history(8, format=format)])
    tuesday = {"role": "system", "content": "Tuesday"}
    assert start().prepare([tuesday, *history(8, format=format)]) == [tuesday, *view[1:]]


@pytest.mark.parametrize("habit", ["write_back", "edit"])
def test_a_result_that_was_sent_whole_stays_whole_when_the_instructions_grow(start, habit):
    output = prose(1300)  # within the limit only while the instructions are short
    messages = history(0) + turn(0, text=output) + turn(1, 5000)
    view = start().prepare(messages)
    assert output in text_of(view)
    if habit == "write_back":
        messages = view
    else:
        messages[-1]["content"] += " And more."
    assert output in text_of(start().prepare(messages + turn(2), system=prose(2500)))


def test_an_edit_in_place_is_seen_behind_the_digest(start):
    session, messages = start(), [user("The code is 4417."), *history(30)]
    assert "4417" in text_of(session.prepare(messages))
    messages[0]["content"] = "The code is 9902."
    text = text_of(session.prepare(messages))
    assert "9902" in text and "4417" not in text


def test_a_fork_knows_nothing_of_the_branch_that_it_left(start):
    session, trunk = start(), history(8)
    at_fork = session.compact(trunk)
    left = [*trunk, user("Use plan ALPHA-1."), *turns(8, 12), user("Go on.")]
    on_left = session.compact(left)
    right = [*trunk, user("Use plan BETA-2."), *turns(12, 16), user("Go on.")]
    assert session.prepare(right)[: len(at_fork)] == at_fork
    assert "ALPHA-1" not in text_of(session.compact(right))
    assert session.prepare(left) == on_left


def test_the_real_sdks_objects_are_the_same_as_their_dicts(start, events):
    from anthropic.types import ThinkingBlock, ToolUseBlock
    from openai.types.chat import ChatCompletionMessage
    from openai.types.responses import ResponseFunctionToolCall

    def anthropic(message):
        return {**message, "content": [ToolUseBlock(**block) for block in message["content"]]}

    converters = {
        "chat": lambda message: ChatCompletionMessage(**message),
        "responses": lambda message: ResponseFunctionToolCall(**message),
        "anthropic": anthropic,
    }
    for format, convert in converters.items():
        plain = history(30, format=format, question=format)
        objects = [convert(message) if n % 2 else message for n, message in enumerate(plain)]
        assert start().prepare(objects) == start().prepare(plain)
    assert len(events.of("compacted")) == 3
    block = {"type": "thinking", "thinking": "\ud83d", "signature": "s"}
    reply = {"role": "assistant", "content": [ThinkingBlock.model_construct(**block)]}
    assert start().prepare([user("Hi"), reply])[1]["content"] == [block]


def test_a_history_dumped_with_its_nulls_keeps_the_compaction(start, events):
    session, messages = start(), history(30)
    view = session.prepare(messages)
    dumped = [{"refusal": None, "function_call": None, **message} for message in messages]
    assert text_of(session.prepare(dumped)) == text_of(start().prepare(dumped))
    assert len(start().prepare(dumped)) == len(view) and len(events.of("compacted")) == 1


def merge_with_the_question(view):
    view[:2] = [user(f"{view[0]['content']}\n\n{view[1]['content']}")]


def merge_as_blocks(view):
    view[:2] = [user([{"type": "text", "text": message["content"]} for message in view[:2]])]


@pytest.mark.parametrize(
    "change",
    [
        lambda view: None,
        lambda view: view.insert(0, user("It is Tuesday.")),
        lambda view: view.insert(2, user("It is Tuesday.")),
        lambda view: view[1].update(content="Find both faults."),
        lambda view: view.pop(1),
        lambda view: view[-3].update(content="edited"),
        merge_with_the_question,
        merge_as_blocks,
    ],
)
def test_a_written_back_view_may_be_changed(start, root, change):
    messages = [user("Never touch prod-db-7."), *turns(0, 8), user("Find the fault."), *turns(8, 11)]
    messages = start(reserve_recent_tokens=1200).compact(messages)
    change(messages)
    said = [
        text.rpartition("\n\n")[2] for text in strings(messages) if text.endswith(("fault.", "faults.", "Tuesday."))
    ]
    assert start().prepare(messages) == messages
    view = start().compact([*messages, *turns(11, 20), user("Next.")])
    Chat().accept(view)
    text = text_of(view)
    assert text.count(DIGEST) == text.count("Never touch prod-db-7.") == 1
    assert [text.count(words) for words in said] == [1] * len(said)
    assert ("Find the fault." in text) == ("Find the fault." in said)
    assert not any("conversation-digest" in words for words in archived(root, "user"))
    results = archived(root, "result")
    assert len(results) == len(set(results))


def test_a_written_back_view_that_was_only_cleaned_still_leads_to_the_originals(start, events):
    session, file = start(32_000), prose(900)
    originals = [f"read {n}\n{file}" for n in range(36)]
    messages = session.prepare(history(0) + [m for n, text in enumerate(originals) for m in turn(n, text=text)])
    assert list(events.of("compacted")[0].data["stages"]) == ["lossless"] and DIGEST not in text_of(messages)
    assert session.prepare(messages) == messages
    view = start(32_000, reserve_recent_tokens=0).prepare(messages + [m for n in range(36, 60) for m in turn(n, 1200)])
    cleared = [m["content"] for m in view if m["role"] == "tool" and "content cleared" in m["content"]]
    assert [session.get(marker.split()[-1]) for marker in cleared[:36]] == originals


def test_markers_that_were_written_back_are_not_stored_as_a_result(start):
    write = WRITERS["chat"]
    markers = "\n".join(f"[Old tool result content cleared] r_{letter * 8}" for letter in "abc")
    messages = history(0) + write.reply(prose(1400), [Call("a", "shell")]) + write.results([Result("a", markers)])
    view = start(2000).prepare([*messages, user(prose(1000))])
    assert "<persisted-output>" in view[-1]["content"] and view[-2] == messages[-1]


def test_each_attachment_of_a_written_back_message_keeps_its_own_handle(start):
    images = [png(1500, 1500 + n) for n in range(3)]
    blocks = [WRITERS["anthropic"].user("", image)[0]["content"][1] for image in images]
    messages = [*history(4, format="anthropic"), user([{"type": "text", "text": "Compare."}, *blocks])]
    for window in (8000, 5000, 2000):
        Anthropic(window).accept(messages := start(window).prepare(messages))
    stored = [start().get(block["text"].split()[-1].rstrip("]")) for block in messages[-1]["content"][1:]]
    assert [json.loads(block) for block in stored] == blocks


@every_format
@pytest.mark.parametrize("write_back", [False, True])
def test_compacting_twice_changes_nothing_unless_the_focus_does(start, events, format, write_back):
    session, messages = start(), history(10, format=format)
    view = session.compact(messages, "the tests")
    messages = copy.deepcopy(view) if write_back else messages
    assert session.compact(messages, "the tests") == start().compact(messages) == start().prepare(messages) == view
    assert len(events.of("compacted")) == 1
    assert "the release notes" in text_of(refocused := session.compact(messages, "the release notes"))
    assert start().prepare(messages) == refocused


def test_a_history_too_short_to_gain_is_left_alone(start, events):
    assert start().compact(history(2, 5)) == history(2, 5)
    assert not events


def test_messages_that_the_model_has_not_seen_are_not_folded(start):
    paste = user(prose(2500))
    view = start().prepare([*history(18), *WRITERS["chat"].reply("Done."), paste, user("Sum that up.")])
    assert DIGEST in text_of(view) and view[-2] == paste


def test_a_result_never_gets_the_stub_of_one_that_a_compaction_has_covered(start):
    write = WRITERS["chat"]
    messages = history(8) + write.reply("", [Call("a", "shell"), Call("b", "shell")])
    messages += write.results([Result("a", prose(9000)), Result("b", "2 passed")])
    assert "<persisted-output>" in start().prepare(messages)[-2]["content"]
    start().compact(messages[:-1])
    *_, first, second = view = start().prepare(messages)
    assert DIGEST in text_of(view) and "<persisted-output>" in first["content"]
    assert second == messages[-1]


def test_a_running_call_stays_until_its_last_result(start):
    write = WRITERS["anthropic"]
    messages = write.user("Build it.") + write.reply("", [Call("job", "build")])
    messages += write.results([Result("job", "Started.", running=True)]) + turns(0, 30, "anthropic")
    session = start(tool_limits={"build": None})
    assert "job" in strings(session.prepare(messages))
    messages += write.reply("Waiting.") + write.results([Result("job", log := prose(2500))])
    Anthropic(8000).accept(view := session.compact(messages))
    assert log in strings(view)
    assert "job" not in strings(session.compact(messages + turns(30, 33, "anthropic")))


@pytest.mark.parametrize("write_back", [False, True])
def test_the_digest_follows_a_providers_own_summary(start, write_back):
    write = WRITERS["anthropic"]
    messages = history(5, format="anthropic") + write.reply("Done.") + write.user("Next.")
    view = start().compact(messages)
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": "So far, so good."}]}
    messages = [*(view if write_back else messages), summary]
    for n in (1, 2):
        messages += write.user(f"Part {n}.") + turns(10 * n, 10 * n + 5, "anthropic")
        Anthropic().accept(view := start().compact(messages))
        assert len(view) == 7 and view[1] == summary and view[2]["content"].startswith(DIGEST)
        messages = view if write_back else messages


def test_the_async_twins_give_the_same_view(start):
    view = asyncio.run(start().acompact(history(8)))
    assert DIGEST in text_of(view) and asyncio.run(start().aprepare(history(8))) == view


def holds_itself():
    message = user([])
    message["content"].append(message)
    return message


@pytest.mark.parametrize(
    ("message", "complaint"),
    [
        ("Hello", "it is a str"),
        (None, "it is a NoneType"),
        ({"content": "Hi"}, "its role is None"),
        ({"role": "robot", "content": "Hi"}, "its role is 'robot'"),
        (user(5), "text or a list of blocks"),
        (user(["Hi"]), "text or a list of blocks"),
        (user([{"type": "text"}]), "lacks the field 'text'"),
        (user([{"type": "text", "text": 5}]), "must be a string"),
        ({"role": "tool", "tool_call_id": "c", "content": {"rows": 3}}, "json.dumps"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "lacks the field 'function'"),
        ({"role": "user", "parts": [{"type": "text", "text": "Hi"}]}, "'parts'"),
        ({"role": "user", "blocks": [{"text": "Hi"}]}, "'blocks'"),
        ({"type": "human", "content": "Hi"}, "LangChain"),
        (holds_itself(), "nested too deeply"),
    ],
)
def test_a_bad_message_is_named(start, message, complaint):
    session, good = start(), [{"role": "system", "content": "Hi"}, *history(1)]
    session.prepare(good)
    with pytest.raises(InvalidInput, match=f"Message 4 .*{complaint}"):
        session.prepare([*good, message])
    assert session.prepare(good) == good


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda session: session.prepare("Hello"), "messages must be a list, not str"),
        (lambda session: session.prepare({"messages": []}), "messages must be a list, not dict"),
        (lambda session: session.prepare(None), "messages must be a list"),
        (lambda session: session.prepare([], tools={"name": "t"}), "tools must be a list"),
        (lambda session: session.prepare([], system=5), "system must be text"),
        (lambda session: session.prepare([], format="cohere"), "format must be one of"),
        (lambda session: session.compact(history(1), ["tests"]), "focus must be a string"),
        (lambda session: session.record_usage(1234), "usage must be"),
        (lambda _: Session(policy={"compact_at": 9000}), "policy must be a Policy, not dict"),
        (lambda _: Session(redact="secret"), "redact must be a function, not str"),
        (lambda _: Session(on_event=[]), "on_event must be a function, not list"),
        (lambda _: Policy(tool_limits=["shell"]), "tool_limits must be a dict"),
        (lambda _: Policy(summary_timeout="60"), "summary_timeout must be a number"),
    ],
)
def test_a_bad_argument_is_named(start, call, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        call(start())


def test_call_ids_that_are_numbers(start):
    messages = history(1, 5000)
    messages[1]["tool_calls"][0]["id"] = messages[2]["tool_call_id"] = 7
    assert start(pinned_tools=["shell"]).prepare(messages) == messages


def test_a_digest_behind_a_providers_summary_keeps_the_markers_in_order(start):
    messages = history(8, format="anthropic")
    messages[3]["content"].insert(0, {"type": "compaction", "content": "So far, so good."})
    messages[2]["content"][0]["cache_control"] = {**MARKER, "ttl": "1h"}
    messages[4]["content"][0]["cache_control"] = MARKER
    Anthropic().accept(view := start().compact(messages))
    assert DIGEST in text_of(view[4])


def test_a_reminder_that_is_never_kept_does_not_make_every_request_compact(start, events):
    session, messages, last = start(), history(0), []
    for number in range(60):
        messages += turn(number)
        reminder = {"role": "user", "content": f"Reminder: this is step {number}."}
        compactions = len(events.of("compacted"))
        *view, tail = session.prepare([*messages, reminder])
        assert tail == reminder
        assert view[: len(last)] == last or len(events.of("compacted")) > compactions
        last = view
    assert 1 <= len(events.of("compacted")) <= 10
