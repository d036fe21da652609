"""The model's notes, in every framework."""

import asyncio
import threading

import agents
import pydantic_ai
import pytest
from deepagents import create_deep_agent
from google.adk.agents import LlmAgent
from google.adk.models import FallbackModel
from google.genai import types
from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, ModelRetryMiddleware, wrap_model_call
from langchain_core.messages import SystemMessage
from opentelemetry import trace
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, RetryOnModelErrors
from pydantic_ai.models.fallback import FallbackModel as PydanticFallback
from strands.middleware.stages import InvokeModelStage

from resultstore import Policy
from tests.integrations.drivers import (
    NOTES,
    Adk,
    Agents,
    DeepAgent,
    LangChain,
    LiteLlm,
    Pydantic,
    Strands,
    fetch,
    fetches,
    steps,
)
from tests.integrations.drivers.sdks import litellm


def ask_at_a_boundary(driver, tools=(fetch,), adjust=lambda: None, **options):
    """Returns the events, and the history."""
    events = []
    driver.start(steps(*fetches(12), "planned", "built"), tools, on_event=events.append, **options)
    adjust()
    driver.run("Plan it.", "chat")
    driver.session("chat").compact_next("the build")
    return events, driver.run("Build it.", "chat")


def test_the_question_is_the_request_and_one_message_more(any_mode):
    events, history = ask_at_a_boundary(any_mode)
    (question,) = any_mode.questions
    before, after = any_mode.requests[-2:]
    assert question.messages[: len(before.messages)] == before.messages
    assert question.tools == before.tools and "the build" in question.last
    assert NOTES in after.text
    assert [event.session_id for event in events if event.kind == "notes_written"] == [any_mode.session("chat").id]
    for shown in (str(history), str(any_mode.seen)):
        assert "resultstore-notes-request" not in shown and NOTES not in shown


def test_no_call_in_the_answer_is_run(driver):
    launched = []

    def launch() -> str:
        """Launch."""
        launched.append(True)
        return "gone"

    driver.notes = lambda: [("c", "launch", {})]
    events, history = ask_at_a_boundary(driver, [fetch, launch])
    assert driver.questions and not launched and driver.read(history)[-1] == ("assistant", "built")
    assert {"notes_failed", "compacted"} <= {event.kind for event in events}


def test_notes_are_asked_for_before_a_compaction_is_due(driver):
    written = threading.Event()

    async def run():
        for n in range(40):
            await driver.arun(f"Step {n}.", "chat")
            await asyncio.to_thread(driver.session("chat")._engine.notes.wait)
            if written.is_set():
                return

    def notice(event):
        if event.kind == "compacted":
            written.set()

    script = steps(*(reply for calls in fetches(40, lines=60) for reply in (calls, "done")))
    driver.start(script, window=20_000, on_event=notice)
    asyncio.run(run())
    assert len(driver.questions) == 1 and NOTES in driver.requests[-1].text
    assert NOTES not in str(driver.seen)


def test_notes_can_be_turned_off(driver):
    events, _ = ask_at_a_boundary(driver, policy=Policy(model_notes=False))
    assert not driver.questions and "compacted" in {event.kind for event in events}


def test_only_our_span_tells_of_the_question(driver, exporter):
    def notes():
        with trace.get_tracer("sdk").start_as_current_span("an SDK's own"):
            return NOTES

    driver.notes = notes
    driver.usage = 5000
    ask_at_a_boundary(driver)
    spans = exporter.get_finished_spans()
    (ours,) = [span for span in spans if span.name.startswith("notes")]
    assert ours.attributes["gen_ai.usage.input_tokens"] == 5000
    assert ours.attributes["gen_ai.conversation.id"] == driver.session("chat").id
    assert not any("an SDK's own" in span.name or "notes-request" in span.to_json() for span in spans)


def test_litellm_is_told_not_to_log_the_question(monkeypatch):
    unlogged = []

    class Logger(litellm.CustomLogger):
        def log_pre_api_call(self, model, messages, kwargs):
            if kwargs["litellm_params"].get("no-log"):
                unlogged.append(messages[-1]["content"])

    monkeypatch.setattr(litellm, "callbacks", [Logger()])
    driver = LiteLlm("async")
    ask_at_a_boundary(driver)
    assert unlogged == [driver.questions[0].last]


def langchain_with(driver, *later, tools=()):
    middleware = [driver.store, *later]
    driver.agents[1] = create_agent(driver.model, [fetch, *tools], middleware=middleware, checkpointer=driver.saver)


def langchain_with_a_fallback(driver):
    driver.model = driver.model.with_fallbacks([driver.model])
    langchain_with(driver)


def agents_with(driver, **settings):
    driver.agent.model_settings = agents.ModelSettings(**settings)


def pydantic_with(driver, **settings):
    driver.agent.model_settings = settings


def adk_with(driver, **config):
    driver.agent.generate_content_config = types.GenerateContentConfig(**config)


def strands_with_a_guard(driver):
    async def guard(context, send):
        async for event in send(context):
            yield event

    def agent(*args, make=driver.agent):
        made = make(*args)
        made.add_middleware(InvokeModelStage, guard)
        return made

    driver.agent = agent


def deep_agent_with(driver, later):
    options = {"middleware": [driver.store, later], "checkpointer": driver.saver}
    driver.agents[1] = create_deep_agent(driver.model, [fetch], **options)


class Changing(AgentMiddleware):
    def __init__(self, change):
        self.change = change
        self.requests = []

    def wrap_model_call(self, request, handler):
        self.requests.append(request)
        return handler(request.override(**self.change(request)))

    async def awrap_model_call(self, request, handler):
        return await self.wrap_model_call(request, handler)


def adding_a_search(request):
    return {"tools": [*request.tools, {"type": "web_search_20250305", "name": "web_search"}]}


def routing_to_a_model_with_a_server(request):
    return {"model": request.model.model_copy(update={"mcp_servers": [{"name": "shop"}]})}


class InnermostGuard(AbstractCapability):
    def get_ordering(self):
        return CapabilityOrdering(position="innermost")

    async def prepare_model_request(self, ctx, request_context):
        return request_context


def pydantic_followed_by(driver, capability):
    driver.agent = pydantic_ai.Agent(driver.agent.model, tools=[fetch], capabilities=[driver.store, capability])


def adk_inheriting(driver, **settings):
    """The agent has no model of its own."""
    model, driver.agent.model = driver.agent.model, ""
    driver.agent.parent_agent = LlmAgent(name="parent", model=model.model_copy(update=settings))


FORCED = {"function_calling_config": {"mode": "ANY"}}
UNSAFE = [
    (
        LangChain,
        lambda d: langchain_with(d, tools=[{"type": "web_search_20250305", "name": "web_search"}]),
        "runs itself",
    ),
    (LangChain, lambda d: langchain_with(d, tools=[{"google_search": {}}]), "runs itself"),
    (LangChain, lambda d: langchain_with(d, wrap_model_call(pass_on)), "runs after resultstore"),
    (LangChain, langchain_with_a_fallback, "is wrapped"),
    (DeepAgent, lambda d: deep_agent_with(d, Changing(adding_a_search)), "runs itself"),
    (DeepAgent, lambda d: deep_agent_with(d, Changing(lambda _: {"tool_choice": "any"})), "forces a tool"),
    (DeepAgent, lambda d: deep_agent_with(d, Changing(routing_to_a_model_with_a_server)), "runs itself"),
    (Pydantic, lambda d: pydantic_followed_by(d, InnermostGuard()), "runs after resultstore"),
    (Pydantic, lambda d: setattr(d.agent, "model", PydanticFallback(d.agent.model)), "is wrapped"),
    (Adk, lambda d: adk_inheriting(d, use_interactions_api=True), "keeps this conversation"),
    (Adk, lambda d: adk_inheriting(d, extra_request_args={"tools": [{"type": "web_search"}]}), "runs itself"),
    (Adk, lambda d: setattr(d.agent, "model", FallbackModel(models=[d.agent.model])), "is wrapped"),
    (Agents, lambda d: d.agent.tools.append(agents.WebSearchTool()), "runs itself"),
    (Agents, lambda d: agents_with(d, extra_body={"mcp_servers": [{}]}), "runs itself"),
    (Pydantic, lambda d: pydantic_with(d, openai_previous_response_id="auto"), "keeps this conversation"),
    (Strands, lambda d: d.model.update_config(params={"tool_choice": {"type": "any"}}), "forces a tool"),
    (Strands, lambda d: d.model.update_config(anthropic_tools=[{"type": "code_execution"}]), "runs itself"),
    (Strands, strands_with_a_guard, "runs after resultstore"),
    (Adk, lambda d: adk_with(d, tool_config=FORCED), "forces a tool"),
    (Adk, lambda d: setattr(d.agent, "before_model_callback", lambda **_: None), "runs after resultstore"),
]


async def pass_on(request, handler):
    return await handler(request)


@pytest.mark.parametrize(("framework", "adjust", "reason"), UNSAFE)
def test_no_notes_are_asked_for_where_that_is_unsafe(framework, adjust, reason):
    driver = framework("async")
    events, _ = ask_at_a_boundary(driver, adjust=lambda: adjust(driver))
    assert not driver.questions
    assert any(reason in event.message for event in events if event.kind == "notes_skipped")


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_later_middleware_shapes_the_question_and_never_sees_it(mode):
    driver = DeepAgent(mode)
    later = Changing(lambda _: {"system_message": SystemMessage("Be brief.")})
    ask_at_a_boundary(driver, adjust=lambda: deep_agent_with(driver, later))
    (question,) = driver.questions
    assert "Be brief." in question.raw[0].text and NOTES in driver.requests[-1].text
    assert not any("notes-request" in str(request.messages) for request in later.requests)


def test_a_middlewares_word_of_an_error_is_not_taken_for_notes():
    def notes():
        raise ConnectionError("the line to the provider was cut in the middle of the answer, and stayed so")

    driver = DeepAgent()
    driver.notes = notes
    retry = ModelRetryMiddleware(max_retries=1, initial_delay=0)
    events, _ = ask_at_a_boundary(driver, adjust=lambda: deep_agent_with(driver, retry))
    assert len(driver.questions) == 1 and "was cut" not in driver.requests[-1].text
    assert "notes_failed" in {event.kind for event in events}


def test_a_capability_that_only_retries_is_no_bar_to_notes():
    driver = Pydantic("async")
    ask_at_a_boundary(driver, adjust=lambda: pydantic_followed_by(driver, RetryOnModelErrors()))
    assert NOTES in driver.requests[-1].text


def test_a_low_limit_is_raised_for_the_question_alone():
    driver = Strands("async")
    params = {"max_tokens": 1100, "stop": ["."], "thinking": {"type": "enabled", "budget_tokens": 1024}}
    ask_at_a_boundary(driver, adjust=lambda: driver.model.update_config(params=dict(params)))
    asked, after = (config["params"] for config in driver.model.configs[-2:])
    assert asked["max_tokens"] > 1100 and "stop" not in asked and asked["thinking"] == params["thinking"]
    assert after == params
