import gzip
import io
import json
import lzma

import pytest

from resultstore import InvalidInput, LimitExceeded
from resultstore.report.transcripts import read_transcript, records
from tests.support.logs import assistant, boundary, chat, lines, save, tool, user

SHORT = [user("1", None, "Grüße"), assistant("2", "1", "Hello"), user("3", "2", "Go on")]


@pytest.fixture
def read(tmp_path):
    return lambda content, name="log.jsonl": read_transcript(save(tmp_path, content, name))


def texts(messages):
    return [m["content"] if isinstance(m["content"], str) else m["content"][0]["text"] for m in messages]


def call(id):
    return {"type": "tool_use", "id": id, "name": "read", "input": {}}


def result(id):
    return [{"type": "tool_result", "tool_use_id": id, "content": "ok"}]


def item(role, text):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}
    return {"type": "response_item", "payload": payload}


def token_count(tokens, cached=0):
    usage = {"input_tokens": tokens, "cached_input_tokens": cached}
    info = {"last_token_usage": usage, "model_context_window": 50_000}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


CODEX = [
    {"type": "session_meta", "payload": {"base_instructions": {"text": "Be brief."}}},
    *[item("user", "one"), item("assistant", "two"), token_count(3000), token_count(3000)],
    {"type": "something_new", "payload": 7},
    *[item("user", "three"), item("assistant", "four"), token_count(4000, 2900)],
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"model": "m", "messages": chat(2), "tools": [tool("read")], "stream": True}, indent=1),
        json.dumps({"input": chat(2), "instructions": "Be brief."}),
        json.dumps({"messages": chat(2), "system": [{"type": "text", "text": "Be brief."}]}),
        json.dumps(chat(2)),
        lines(chat(2)),
        lines(SHORT),
        lines(CODEX),
    ],
)
def test_new_messages_are_written_in_the_shape_of_the_input(read, content):
    before = read(content)
    after = read(written := before.with_messages([{"role": "user", "content": "new \ud800"}, *before.messages[1:]]))
    assert texts(after.messages[:1]) == ["new \ud800"] and after.messages[1:] == before.messages[1:]
    assert (after.tools, after.system, written[0]) == (before.tools, before.system, content[0])
    assert list(after.body or ()) == list(before.body or ())


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("a.txt", lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig")),
        ("a.jsonl", lambda text: text.encode("utf-16")),
        ("a.jsonl.gz", lambda text: gzip.compress(text.encode())),
        ("a.jsonl.xz", lambda text: lzma.compress(text.encode())),
        ("a.jsonl.zst", lambda text: b"".join(records.zstd.compress(line.encode()) for line in text.splitlines(True))),
        ("a.json", lambda text: json.dumps(SHORT, indent=2)),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, name, change):
    assert texts(read(change(lines(SHORT)), name).messages) == ["Grüße", "Hello", "Go on"]


@pytest.mark.parametrize("model", [{}, {"modelId": "m"}])
def test_a_converse_body_has_its_tools_and_system_prompt(read, model):
    spec = {"toolSpec": {"name": "read", "inputSchema": {"json": {}}}}
    messages = [{"role": "user", "content": [{"text": "Hi"}]}]
    transcript = read(
        {"messages": messages, "system": [{"text": "Be brief."}], "toolConfig": {"tools": [spec]}} | model
    )
    assert (transcript.messages, transcript.system, transcript.tools) == (messages, [{"text": "Be brief."}], [spec])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'{"input": "Hi"}')))
    assert texts(read_transcript("-").messages) == ["Hi"]


def test_a_last_line_torn_anywhere_is_left_out_and_noted(read):
    last = json.dumps(user("4", "3", "日本"), ensure_ascii=False).encode()
    for cut in range(1, len(last)):
        transcript = read(lines(SHORT).encode() + last[:cut])
        assert len(transcript.messages) == 3 and transcript.notes == ["Line 4 is not complete JSON and was left out."]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(SHORT[:1]) + '{"type": "us\n' + lines(SHORT[1:]), "line 2 is not valid JSON"),
        (lines(SHORT[:1]) + '{"type":\n' + lines(SHORT[1:]), "line 2 is not valid JSON"),
        (lines(SHORT).encode() + b'{"a": "\xfc"}\n', "line 4 is not UTF-8"),
        ([*SHORT, {"type": "user", "message": {}}], "line 4 lacks the field 'content'"),
        ([*SHORT, {"type": "user", "message": 3}], "line 4 has a field of the wrong type"),
        ([*CODEX, {"type": "response_item", "payload": {"role": "robot"}}], "line 10.*robot"),
        ([*CODEX, token_count("4100")], "line 10: its usage has text"),
        ([*chat(1), 5], "line 4 is not a JSON object"),
        ({"messages": "Hi"}, "must be lists"),
        ({"turns": []}, "not a request body"),
        ([{"type": "summary", "summary": "A title"}], "no messages"),
        ("", "no messages"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(13),
)
def test_damage_is_named(read, content, message):
    with pytest.raises(InvalidInput, match=f"log.jsonl: .*{message}"):
        read(content)


def test_missing_broken_and_huge_files(read, tmp_path, monkeypatch):
    with pytest.raises(InvalidInput, match="No such file"):
        read_transcript(tmp_path / "absent")
    with pytest.raises(InvalidInput, match="ended before"):
        read(gzip.compress(lines(SHORT).encode())[:-20], "a.gz")
    with pytest.raises(InvalidInput, match="ended before"):
        read(records.zstd.compress(lines(SHORT).encode())[:-20], "a.zst")
    with pytest.raises(InvalidInput, match="decompress"):
        read(SHORT, "a.zst")
    monkeypatch.setattr(records, "MAX_BYTES", 100)
    with pytest.raises(LimitExceeded):
        read(SHORT)


def test_only_the_newest_branch_of_the_main_chain_is_read(read):
    transcript = read(
        [
            {"type": "summary", "summary": "A title"},
            *SHORT,
            assistant("4", "3", "abandoned"),
            {"type": "progress", "uuid": "p", "parentUuid": "2"},
            user("5", "p", "Instead"),
            SHORT[1],
            assistant("6", "never logged", "Fine"),
            user("s", None, "a sub-agent's task", isSidechain=True),
        ]
    )
    assert texts(transcript.messages) == ["Grüße", "Hello", "Instead", "Fine"]
    assert "4 of its messages" in transcript.notes[0]


def test_what_the_user_typed_in_mid_turn_is_read_and_a_notice_is_not_taken_for_it(read):
    def queued(uuid, parent, prompt, **fields):
        attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt", **fields}
        return {"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment}

    log = [
        *[SHORT[0], assistant("2", "1", call("a")), user("3", "2", result("a"))],
        queued("4", "3", "Leave prod.db alone"),
        queued("5", "4", "Job done", commandMode="task-notification"),
        queued("6", "5", "From a peer", origin={"kind": "peer"}),
        queued("7", "6", [{"type": "text", "text": "And hurry"}], origin={"kind": "human"}),
    ]
    notices = [f"<system-reminder>\n{text}\n</system-reminder>" for text in ("Job done", "From a peer")]
    assert texts(read(log).messages[3:]) == ["Leave prod.db alone", *notices, "And hurry"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([{"role": "user", "message": {"content": [{"type": "text", "text": "Hi"}]}}], "Cursor"),
        ([{"type": "session.start", "data": {}}, {"type": "user.message", "data": {"content": "Hi"}}], "Copilot"),
        ([{"type": "session"}, {"type": "message", "message": {"role": "user", "content": "Hi"}}], "pi"),
        ({"info": {}, "messages": [{"info": {"role": "user"}, "parts": []}]}, "opencode"),
        ([{"ts": 1, "type": "say", "text": "Hi"}], "Cline"),
        ([{"sessionId": "s", "messageId": 0, "type": "user", "message": "Hi"}], "logs.json"),
        ([{"type": "prompt", "text": "Hi"}, {"type": "reply", "text": "Yes"}], "types prompt, reply"),
        ({"messages": [{"type": "prompt", "text": "Hi"}]}, "types prompt"),
    ],
)
def test_another_agents_log_is_refused_by_name(read, content, name):
    with pytest.raises(InvalidInput, match=f"{name}.* Only request bodies"):
        read(content)


def test_records_that_are_not_understood_among_messages_are_noted(read):
    (note,) = read([*chat(1), {"type": "telemetry", "text": "x"}]).notes
    assert note == "Not understood, and counted as the remainder: 1 item (telemetry)."


def test_a_file_that_is_only_a_side_chain(read):
    assert len(read([record | {"isSidechain": True} for record in SHORT]).messages) == 3


@pytest.mark.parametrize("order", ["abAB", "aAbB"])
def test_a_response_over_several_lines_is_one_message_and_one_request(read, order):
    parts = {
        "a": assistant("a", "1", call("a"), id="m"),
        "b": assistant("b", "a" if order == "abAB" else "A", call("b"), id="m"),
        "A": user("A", "a", result("a")),
        "B": user("B", "b", result("b")),
    }
    transcript = read([SHORT[0], *map(parts.get, order)])
    assert [m["content"] for m in transcript.messages[1:]] == [[call("a"), call("b")], result("a") + result("b")]
    assert [(request.tokens, request.sent) for request in transcript.usage] == [(5000, 1)]


def test_redacted_response_ids_do_not_merge_the_replies(read):
    log = [SHORT[0], assistant("2", "1", "a", id="X"), SHORT[2], assistant("4", "3", "b", id="X", tokens=5100)]
    assert texts(read(log).messages) == ["Grüße", "a", "Go on", "b"]


def test_an_earlier_compaction_starts_the_context_but_not_the_history(read):
    after = [
        boundary("b", "3"),
        user("s", "b", "Summary", isCompactSummary=True),
        assistant("4", "s", "Ok", tokens=900),
    ]
    transcript = read(SHORT + after)
    assert texts(transcript.messages) == ["Summary", "Ok"]
    assert texts(transcript.history) == ["Grüße", "Hello", "Go on", "Ok"]
    assert [(request.sent, request.compacted) for request in transcript.usage] == [(None, False), (1, True)]
    assert texts(read(after).history) == ["Summary", "Ok"]


def test_codex_usage_compaction_and_rollback(read):
    transcript = read(CODEX)
    assert (transcript.system, transcript.window) == ("Be brief.", 50_000)
    assert [(r.tokens, r.cached, r.sent) for r in transcript.usage] == [(3000, 0, 1), (4000, 2900, 3)]

    compacted = {"type": "compacted", "payload": {"replacement_history": [item("user", "short")["payload"]]}}
    transcript = read([*CODEX, compacted, item("user", "five")])
    assert texts(transcript.messages) == ["short", "five"] and len(transcript.history) == 5
    assert transcript.usage[-1].sent is None

    rollback = {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}}
    assert texts(read([*CODEX, rollback]).messages) == ["one", "two"]


def test_a_log_of_requests_gives_the_whole_history_though_the_agent_cut_it(read):
    history = chat(4)
    sent = [history[:1], history[:3], history[:5], history[:1] + history[3:7], history[:1] + history[5:]]
    usage = {"prompt_tokens": 900, "prompt_tokens_details": {"cached_tokens": 300}}
    transcript = read([{"request": {"body": {"messages": m}}, "response": {"usage": usage}} for m in sent])
    assert (transcript.history, transcript.messages) == (history, sent[-1])
    assert [request.cached for request in transcript.usage] == [300] * 5
