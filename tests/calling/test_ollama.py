"""A server that, as Ollama does, leaves out the oldest messages that pass its context and counts the rest."""

import pytest

from resultstore import Policy, Session
from resultstore.formats.ollama import is_ollamas_model
from tests.support.conversations import prose
from tests.support.providers import Chat

MARK = {"system_fingerprint": "fp_ollama"}


class Ollama:
    def __init__(self, context=10**9, mark=MARK):
        self.context, self.mark = context, mark
        self.truncated = []

    def count(self, messages):
        return Chat().count([message["content"] for message in messages])

    def __call__(self, messages, **_):
        start = 0
        while self.count(messages[start:]) > self.context:
            start += 1
        self.truncated.append(start > 0)
        return {**self.mark, "usage": {"prompt_tokens": self.count(messages[start:])}}


def converse(server, model="custom", turns=40, **reply):
    """With a new session for each request. Returns the last one, and how often a loss was reported."""
    history, events = [], []
    for n in range(turns):
        session = Session("chat", on_event=events.append, policy=Policy(model_notes=False))
        history.append({"role": "user", "content": prose(200, n)})
        session.wrap_model(server)(model=model, messages=history)
        history.append({"role": "assistant", "content": prose(200, 100 + n), **reply})
    return session, [event.kind for event in events].count("overflow")


@pytest.mark.parametrize(("model", "mark"), [("custom", MARK), ("qwen3:8b", {})])
def test_a_truncated_prompt_lowers_the_window_so_that_the_next_ones_fit(model, mark):
    server = Ollama(4096, mark)
    session, losses = converse(server, model)
    assert losses == 1
    assert 3500 < session.window <= 4096
    assert any(server.truncated) and not any(server.truncated[-15:])


def test_the_count_of_a_truncated_prompt_does_not_lower_the_estimate():
    session, losses = converse(Ollama(4096), turns=15)
    assert not losses
    assert session.context_tokens > 5500


def test_its_own_apis_count_does_not_either():
    session = Session()
    session.prepare([{"role": "user", "content": prose(5000)}])
    estimate = session.context_tokens
    session.record_usage({"prompt_eval_count": 4000})
    assert session.context_tokens == estimate
    session.record_usage({"prompt_eval_count": estimate + 500})
    assert session.context_tokens == estimate + 500


def test_a_count_that_cannot_be_true_does_not_hold_the_window_up():
    session = Session(window=8000, model="qwen3:8b")
    session.prepare([{"role": "user", "content": prose(5000)}])
    session.record_usage({"prompt_tokens": 900_000})
    assert session.recover(ValueError("Your input exceeds the context window"))
    assert session.window < 5000


def test_reasoning_that_the_template_leaves_out_is_no_loss():
    session, losses = converse(Ollama(), turns=20, reasoning=prose(2000))
    assert (losses, session.window) == (0, 128_000)


def test_a_count_of_only_the_uncached_part_is_no_loss():
    class Old(Ollama):
        def count(self, messages):
            return super().count(messages[-2:])

    session, losses = converse(Old())
    assert (losses, session.window) == (0, 128_000)


def test_which_names_are_ollamas():
    assert all(map(is_ollamas_model, ["llama3.2", "gemma3n:e4b", "mixtral:8x7b", "x:latest", "ollama_chat/mistral"]))
    others = [
        "gpt4",
        "o3",
        "gpt-5",
        "qwen3-max",
        "qwen/qwen3-8b:free",
        "us.amazon.nova-pro-v1:0",
        "ft:gpt-4:acme::4b1c",
    ]
    assert not any(map(is_ollamas_model, others))
