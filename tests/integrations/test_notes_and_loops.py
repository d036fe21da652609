"""Notes that are under way when the caller's event loop stops or ends."""

import asyncio
import threading

import boto3
import pytest
from strands.models import BedrockModel

from resultstore.loops import context_with_only_the_loop, in_thread
from resultstore.summarizing.background import awaited
from tests.integrations.drivers import NOTES, DeepAgent, LangChain, Strands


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
            if driver.session("chat")._engine.notes._threads:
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
