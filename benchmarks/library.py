"""Samplers for the Python interface. Each takes the size of its input first."""

import json
import os
import re
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from itertools import count

from resultstore import Policy, Session, ToolCatalog
from resultstore.tokens.estimator import forget_costs

from . import chat, workload
from .timing import seconds

S3 = os.environ.get("RESULTSTORE_TEST_S3")


@contextmanager
def opener(s3=False, **options):
    """Gives a function that opens one and the same new session."""
    forget_costs()  # other samplers have used the same texts
    if s3:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            del os.environ[name]
        os.environ.update(AWS_ENDPOINT=S3, AWS_ALLOW_HTTP="true", AWS_REGION="us-east-1")
        os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="testtest")
    with tempfile.TemporaryDirectory() as folder:
        open_session = partial(Session, os.urandom(8).hex(), root="s3://test/bench" if s3 else folder, **options)
        try:
            yield open_session
        finally:
            open_session().delete()


@cache
def _history(size, seed):
    return json.dumps(workload.conversation(workload.Coding(seed), size * 10 // 21))


def history(size, seed=0):
    """About `size` messages."""
    return json.loads(_history(size, seed))


def small_turn(number):
    call = f"call_{number}", "shell", {"command": f"git show --stat HEAD~{number}"}
    return [chat.assistant("And the one before.", [call]), chat.result(call[0], f"{number} files changed\n" * 10)]


def store(session, result):
    return re.search(r"\br_[a-z0-9]+", session.offload(result, "fetch"))[0]


def next_request(size, wire=list, method="prepare", caller="keeps", s3=False, exact=False, clock=seconds):
    """One small turn more. The caller "keeps" its history, "writes back", "reparses" it, or "reopens" the session."""
    with opener(s3, policy=Policy(exact_tokens=exact)) as open_session:
        session, messages = open_session(), list(wire(history(size)))
        send = (lambda sent: open_session().prepare(sent)) if caller == "reopens" else getattr(session, method)
        session.prepare(messages)
        for number in count():
            if caller == "writes back":
                messages = session.prepare(messages)
            elif caller in ("reparses", "reopens"):
                messages = json.loads(json.dumps(messages))
            messages += wire(small_turn(number))
            yield clock(send, messages)


def wrapped_model(size, awaited=False):
    """Around a model that answers at once."""

    def create(**request):
        return {"usage": {"prompt_tokens": session.context_tokens}}

    async def acreate(**request):
        return create()

    with opener(window=128_000) as open_session:
        session, messages = open_session(), history(size)
        wrapped = session.wrap_model(acreate if awaited else create, format="chat")
        send = partial(wrapped, model="any", messages=messages)
        seconds(send)
        for number in count():
            messages += small_turn(number)
            yield seconds(send)


def whole_history(size, method, wire=list, s3=False, clock=seconds):
    """Another history and a new session each time."""
    for seed in count():
        with opener(s3) as open_session:
            yield clock(getattr(open_session(), method), list(wire(history(size, seed))))


def search_history(size, method="call_tool", first=False, s3=False, clock=seconds):
    with opener(s3) as open_session:
        session = open_session()
        session.compact(history(size))
        for number in count():
            query = {"query": f"FAILED assert {workload.WORDS[number % len(workload.WORDS)]}"}
            yield clock(getattr(open_session() if first else session, method), "search_history", query)


@cache
def result(kind, size):
    if kind == "log":
        return workload.log(size)
    return workload.records(size) if kind == "objects" else json.dumps(result("objects", size))


def offload(size, kind="log", method="offload", s3=False, clock=seconds):
    while True:
        with opener(s3) as open_session:
            yield clock(getattr(open_session(), method), result(kind, size))


def wrapped_tool(size, style, clock=seconds):
    text = result("log", size)
    lines = text.splitlines(keepends=True)

    async def awaited():
        return text

    def generator():
        yield from lines

    while True:
        with opener() as open_session:
            tool = open_session().wrap_tool({"sync": lambda: text, "async": awaited, "generator": generator}[style])
            yield clock(tool)


def read(size, by, method="call_tool", s3=False, clock=seconds):
    """The first read of a stored result in a session."""
    middle = size // 200
    value = {"lines": f"{middle}-{middle + 99}", "offset": size // 2, "pattern": "dead.ock", "json": "[500].fare"}[by]
    with opener(s3) as open_session:
        handle = store(open_session(), result("json" if by == "json" else "log", size))
        while True:
            yield clock(getattr(open_session(), method), "read_result", {"handle": handle, by: value})


def get(size, s3=False):
    with opener(s3) as open_session:
        handle = store(open_session(), result("log", size))
        while True:
            yield seconds(open_session().get, handle)


def search_tools(size, first):
    agent = workload.Coding(size)
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    tools = [
        {"name": f"{agent.name()}_{n}", "description": agent.sentence(), "input_schema": schema} for n in range(size)
    ]
    catalog = ToolCatalog(tools)
    catalog.search(agent.sentence())
    while True:
        yield seconds(lambda: (ToolCatalog(tools) if first else catalog).search(agent.sentence()))
