"""Notes that are under way when the caller's event loop stops or ends."""

import asyncio
import threading
from contextlib import closing

import boto3
import pytest
from strands.models import BedrockModel

from resultstore import Policy
from resultstore.engine.notes import caller
from resultstore.loops import context_with_only_the_loop, in_thread
from resultstore.summarizing.background import awaited
from tests.integrations.drivers import NOTES, Adk, Agents, DeepAgent, LangChain, Pydantic, Strands


class Bedrock(BedrockModel):
    """Strands' own `stream`, which hands boto3's blocking call to a thread."""

    def _stream(self, callback, messages, *_):
        reply = self.driver.reply(Strands.read(messages), [], messages)
        callback({"messageStart": {"role": "assistant"}})
        callback({"contentBlockDelta": {"delta": {"text": reply}}})
        callback({"contentBlockStop": {}})
        callback({"messageStop": {"stopReason": "end_turn"}})
        callback()


@pytest.mark.parametrize("framework", [LangChain, DeepAgent, Strands])
def test_a_model_that_blocks_does_not_hold_up_the_end_of_the_loop(framework):
    is_asked, has_ended = threading.Event(), threading.Event()
    outcomes, events = [], []

    def notes():
        is_asked.set()
        outcomes.append((has_ended.wait(3), threading.current_thread().daemon))
        return NOTES

    async def run():
        for n in range(40):
            await driver.arun(f"Step {n}.", "chat")
            if driver.session("chat")._engine.notes._caller._threads:
                break
        assert await asyncio.to_thread(is_asked.wait, 10)

    driver = framework("async").start(lambda _: "All is in order. " * 200, window=20_000, on_event=events.append)
    driver.notes = notes
    if framework is Strands:
        account = boto3.Session("dummy", "dummy", region_name="us-east-1")
        driver.model = Bedrock(boto_session=account, endpoint_url="http://127.0.0.1:9", model_id="scripted")
        driver.model.driver = driver
    asyncio.run(run())
    has_ended.set()
    driver.session("chat")._engine.notes.wait()
    assert outcomes == [(True, True)]
    assert "notes_written" in {event.kind for event in events}


def chat_until_compacted(driver):
    """Each message is a sync run, and the model answers a request for notes only after that run has ended."""
    has_ended, events = threading.Event(), []

    def notes():
        assert has_ended.wait(3)
        return NOTES

    driver.start(lambda _: "All is in order. " * 200, window=20_000, on_event=events.append)
    driver.notes = notes
    while "compacted" not in {event.kind for event in events}:
        has_ended.clear()
        driver.run(f"Step {len(driver.requests)}.", "chat")
        has_ended.set()
        driver.session("chat")._engine.notes.wait()
    return events


@pytest.mark.parametrize("framework", [Strands, Adk])
def test_notes_outlast_the_loop_of_a_sync_run(framework):
    driver = framework("sync")
    events = chat_until_compacted(driver)
    assert [event.kind for event in events] == ["notes_written", "compacted"]
    assert NOTES in driver.requests[-1].text


@pytest.fixture
def threads_own_loop():
    with asyncio.Runner():
        yield


@pytest.fixture
def slow_question(monkeypatch):
    """It needs the loop for longer than the rest of the run takes."""

    async def slowly(asking):
        with closing(asking):
            await asyncio.sleep(0.2)
            return await asking

    monkeypatch.setattr(caller, "awaited", lambda asking, seconds: awaited(slowly(asking), seconds))


@pytest.mark.parametrize("framework", [Pydantic, Agents, Strands, Adk])
@pytest.mark.usefixtures("threads_own_loop", "slow_question")
def test_a_sync_run_finishes_the_notes_that_need_its_loop(framework, monkeypatch):
    monkeypatch.setattr("resultstore.integrations.apart._holds_connections", lambda model: True)
    events = []
    options = {"window": 20_000, "on_event": events.append, "policy": Policy(summary_timeout=3)}
    driver = framework("sync").start(lambda _: "All is in order. " * 200, **options)
    while "compacted" not in {event.kind for event in events}:
        driver.run(f"Step {len(driver.requests)}.", "chat")
        driver.session("chat")._engine.notes.wait()  # a pause, in which no loop runs
    assert [event.kind for event in events] == ["notes_written", "compacted"]
    assert NOTES in driver.requests[-1].text


@pytest.mark.usefixtures("slow_question")
def test_an_async_run_does_not_wait_and_a_stopped_loop_is_no_failure_of_the_model():
    events = []
    options = {"window": 20_000, "on_event": events.append, "policy": Policy(summary_timeout=0.5)}
    driver = Pydantic("async").start(lambda _: "All is in order. " * 200, **options)
    with asyncio.Runner() as runner:
        while not events:
            runner.run(driver.arun(f"Step {len(driver.requests)}.", "chat"))
            driver.session("chat")._engine.notes.wait()
    assert [event.kind for event in events] == ["notes_skipped"]


def test_a_question_that_has_timed_out_is_not_sent_when_the_loop_runs_again():
    """`run_sync` leaves its loop stopped until the next run, by when the cache may be cold."""
    sent = []

    async def ask():
        sent.append(True)

    with asyncio.Runner() as runner:
        context = runner.run(in_thread(context_with_only_the_loop))
        with pytest.raises(TimeoutError):
            context.run(awaited, ask(), 0.01)
        runner.run(asyncio.sleep(0.05))
    assert not sent
