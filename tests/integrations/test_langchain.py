from base64 import b64encode

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from resultstore import InvalidInput
from resultstore.formats import cache_use, input_tokens
from resultstore.formats import langchain as langchain_messages
from resultstore.integrations import langchain_calls
from tests.integrations.drivers import LangChain, fetch, log, png, read, steps

IMAGE = {"type": "image", "base64": b64encode(png(280)).decode(), "mime_type": "image/png"}
UNKNOWN = {"type": "hologram", "depth": 3}


@tool
def report(runtime: ToolRuntime) -> Command:
    """Report."""
    content = [{"type": "text", "text": log("big"), "id": "t1"}, IMAGE, UNKNOWN]
    extras = {"artifact": {"rows": 3}, "status": "error", "response_metadata": {"took": 2}}
    return Command(update={"messages": [ToolMessage(content, tool_call_id=runtime.tool_call_id, **extras)]})


def test_the_usage_tells_how_long_claudes_cache_lasts():
    details = {"cache_read": 900, "ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 90}
    counts = {"input_tokens": 1000, "output_tokens": 5, "total_tokens": 1005, "input_token_details": details}
    usage = langchain_calls._usage(AIMessage("Done.", usage_metadata=counts))
    assert (input_tokens(usage), cache_use(usage)) == (1000, (900, True, 3600))


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("stubs_in_state", [False, True])
def test_only_the_text_of_a_result_changes(mode, stubs_in_state):
    script = steps([("report", {})], read(lines="4001"), "done")
    driver = LangChain(mode).start(script, [report], stubs_in_state=stubs_in_state)
    saved = driver.run("Go.", "chat")[2]
    sent = driver.requests[1].raw[-1]
    text, *others = sent.content
    assert text["text"].startswith("<persisted-output>") and text.keys() == {"type", "text", "id"}
    assert others == [IMAGE, UNKNOWN]
    assert (sent.artifact, sent.status, sent.response_metadata) == ({"rows": 3}, "error", {"took": 2})
    assert sent.model_dump(exclude={"content"}) == saved.model_dump(exclude={"content"})
    assert saved.content[0]["text"] == (text["text"] if stubs_in_state else log("big"))
    assert "big line 4000:" in driver.requests[2].last


def test_no_stub_is_kept_without_a_thread_or_for_a_direct_result():
    driver = LangChain().start(steps([("fetch", {"name": "big"})], "done"), stubs_in_state=True)
    assert driver.run("Go.")[2].content == log("big")
    driver.start(steps([("fetch", {"name": "big"})]), [tool(fetch, return_direct=True)], stubs_in_state=True)
    assert driver.run("Go.", "chat")[-1].content == log("big")


def test_a_command_still_routes_the_parent_graph():
    @tool
    def escalate(runtime: ToolRuntime) -> Command:
        """Escalate."""
        answer = ToolMessage(log("big"), tool_call_id=runtime.tool_call_id)
        return Command(goto="review", update={"messages": [answer]}, graph=Command.PARENT)

    driver = LangChain().start(steps([("escalate", {})]), [escalate], stubs_in_state=True)
    graph = StateGraph(MessagesState).add_node("agent", driver.agents[0], destinations=("review",))
    graph.add_node("review", lambda state: {"messages": [AIMessage(str(len(state["messages"][-1].content)))]})
    final = graph.add_edge(START, "agent").compile().invoke({"messages": ["Go."]}, {"configurable": {"thread_id": "t"}})
    assert final["messages"][-1].content == str(len(log("big")))


@pytest.mark.parametrize(
    ("thought", "goes_stale"),
    [
        ({"type": "thinking", "thinking": "Hm.", "signature": "abc"}, True),
        ({"type": "redacted_thinking", "data": "abc"}, True),
        ({"type": "reasoning", "reasoning": "Hm.", "extras": {"signature": "abc"}}, True),
        ({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}, False),
    ],
)
def test_signed_thinking_is_dropped_once_stale(thought, goes_stale):
    def turn(n):
        use = {"type": "tool_use", "id": f"c{n}", "name": "fetch", "input": {}}
        call = AIMessage([thought, use], tool_calls=[{"id": f"c{n}", "name": "fetch", "args": {}}])
        return [call, ToolMessage("Fine. " * 400 + str(n), tool_call_id=f"c{n}")]

    history = [SystemMessage("Rules."), HumanMessage("Go."), *(message for n in range(8) for message in turn(n))]
    driver = LangChain().start(steps("one", "two"))
    driver.run("More.", "kept", history)
    assert [a is b for a, b in zip(driver.requests[0].raw[1:], history, strict=False)] == [True] * 18

    driver.store.session("cut").compact_next()
    driver.run("More.", "cut", history)
    sent = driver.requests[1].raw
    replies = [message for message in sent if message.type == "ai"]
    assert replies and sent[1] is history[0] and len(sent) < 18
    for reply in replies:
        assert reply.content[-1]["id"] == reply.tool_calls[0]["id"]
        assert reply.content[:-1] == ([] if goes_stale else [thought])


def test_messages_are_converted_once_and_an_edit_is_noticed(monkeypatch):
    converted = []
    counting = langchain_calls.TRANSLATION._replace(
        to_wires=lambda m: converted.append(m) or [langchain_messages._to_wire(m)]
    )
    monkeypatch.setattr(langchain_calls, "TRANSLATION", counting)
    driver = LangChain().start(steps(*["done"] * 3))
    agent, config = create_agent(driver.model, middleware=[driver.store]), {"configurable": {"thread_id": "chat"}}
    call = AIMessage("", tool_calls=[{"id": "c", "name": "fetch", "args": {}}])
    history = [HumanMessage("Go."), call, ToolMessage([{"type": "text", "text": "small"}], tool_call_id="c")]
    agent.invoke({"messages": history}, config)
    agent.invoke({"messages": [message.model_copy(deep=True) for message in history]}, config)
    assert len(converted) == 3
    history[2].content[0]["text"] = log("big")
    agent.invoke({"messages": history}, config)
    assert len(converted) == 4 and driver.requests[-1].last.startswith("<persisted-output>")


def test_an_image_counts_by_its_dimensions_and_the_profile_gives_the_window():
    driver = LangChain().start(steps("done"))
    driver.model.profile = {"max_input_tokens": 5000}
    driver.run([IMAGE], "chat")
    session = driver.store.session("chat")
    assert session.window == 5000 and session.context_tokens < 1000
    assert driver.requests[0].raw[-1].content == [IMAGE]


def test_a_run_leaves_no_key_of_ours_in_its_output():
    assert LangChain().start(steps("done")).agents[0].invoke({"messages": ["Go."]}).keys() == {"messages"}


def test_a_node_can_prepare_by_hand_and_needs_a_thread():
    driver = LangChain().start(steps([("fetch", {"name": "big"})], read(lines="9"), "done"))
    tools = [fetch, *driver.store.tools]

    def call(state):
        sent = driver.store.session().prepare(state["messages"], tools)
        return {"messages": [driver.model.bind_tools(tools).invoke(sent)]}

    graph = StateGraph(MessagesState).add_node("model", call).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    state = graph.compile().invoke({"messages": ["Go."]}, {"configurable": {"thread_id": "chat"}})
    assert "big line 8:" in driver.requests[-1].last
    assert state["messages"][2].content == log("big") and driver.requests[1].raw[2].id == state["messages"][2].id
    with pytest.raises(InvalidInput, match="thread_id"):
        graph.compile().invoke({"messages": ["Go."]})
