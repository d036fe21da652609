"""`Session.prepare` on LangChain's messages, without the middleware."""

import copy
import re

import pytest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool

from resultstore import InvalidInput, Session
from tests.support.conversations import prose

HUGE = "hay\n" * 20_000 + "needle 4711\n"


@tool
def shell(command: str) -> str:
    """Run a command."""
    return command


def turn(n, output=None):
    call = {"id": f"c{n}", "name": "shell", "args": {"command": f"step {n}"}}
    result = ToolMessage(output or prose(400, n), tool_call_id=f"c{n}", id=f"t{n}", name="shell", artifact={"rows": n})
    return [AIMessage("", tool_calls=[call], id=f"a{n}"), result]


def opening():
    return [SystemMessage("Be good.", id="s"), HumanMessage("Never touch order 7001.", id="h")]


def test_a_shortened_result_keeps_its_id_and_artifact_and_can_be_read_back():
    session, messages = Session(), opening() + turn(0, HUGE)
    before = copy.deepcopy(messages)
    *same, stub = session.prepare(messages, tools=[shell, *session.tools()])
    assert messages == before
    assert all(given is returned for given, returned in zip(messages, same, strict=False))
    assert (type(stub), stub.id, stub.name, stub.artifact) == (ToolMessage, "t0", "shell", {"rows": 0})

    arguments = {"handle": re.search("r_[a-z0-9]{8}", stub.content)[0], "pattern": "needle"}
    reply = AIMessage("", tool_calls=[{"id": "r", "name": "read_result", "args": arguments}])
    answer = session.prepare([*messages, reply, session.answer(reply.tool_calls[0])])[-1]
    assert isinstance(answer, ToolMessage)
    assert "needle 4711" in answer.content


@pytest.mark.parametrize("habit", ["keep", "write back", "restart"])
def test_a_long_conversation_is_compacted_rarely(habit):
    session, messages, last, rewrites = Session("s", window=6000), opening(), [], 0
    for n in range(40):
        session = Session("s", window=6000) if habit == "restart" else session
        messages = [*(last if last and habit == "write back" else messages), *turn(n)]
        view = session.prepare(messages, tools=[shell])
        assert all(isinstance(message, BaseMessage) for message in view)
        assert session.context_tokens <= 6000
        rewrites += view[: len(last)] != last
        last = view
    assert 2 <= rewrites <= 10
    assert [message.id for message in (last[0], last[3], last[-1])] == ["s", "h", "t39"]
    assert [type(message) for message in last[1:3]] == [HumanMessage, AIMessage]


def test_a_change_to_a_stub_or_a_digest_does_not_reach_the_next_request():
    session, messages = Session(), opening() + [message for n in range(12) for message in turn(n)]
    session.compact(messages)
    messages += turn(12, HUGE)
    first = session.prepare(messages)
    untouched = copy.deepcopy(first)
    digest, stub = first[1], first[-1]
    digest.content += " Be brief."
    stub.content = "Gone."
    assert session.prepare(messages) == untouched


def test_usage_belongs_to_the_list_that_was_returned():
    session = Session()
    sent = session.prepare(opening() + turn(0), system=SystemMessage(prose(300)))
    tokens = session.context_tokens + 100
    assert tokens > 700
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1}
    session.record_usage(AIMessage("ok", usage_metadata=usage), sent)
    assert session.context_tokens == tokens


def test_what_langchain_cannot_take_for_a_message_is_refused():
    with pytest.raises(InvalidInput, match="LangChain"):
        Session().prepare([*opening(), 7])
