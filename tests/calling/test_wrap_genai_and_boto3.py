"""The real google-genai and boto3, against a strict server on loopback."""

import asyncio
import base64
import copy
import inspect
import json
import re
import struct
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pydantic
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError
from google import genai
from google.genai import errors, types

from resultstore import ContextOverflow, InvalidInput, Session
from tests.support.conversations import history, prose, text_of, turn
from tests.support.providers import Converse, Gemini, Rejected, png

HUGE = "hay\n" * 20_000 + "needle 4711\n" + "hay\n" * 20_000
OWN_TOOLS = ["read_result", "search_history"]
METHODS = [
    *("gemini generate_content", "gemini generate_content_stream"),
    *("gemini-async generate_content", "gemini-async generate_content_stream"),
    *("converse converse", "converse converse_stream"),
]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        answer = self.converse if "/converse" in self.path else self.gemini
        status, headers, content = answer(body, streams="stream" in self.path.lower())
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def gemini(self, body, streams):
        provider = self.server.provider = Gemini(self.server.window)
        try:
            usage = provider.accept(body["contents"], body.get("systemInstruction"), body.get("tools", ()))
        except Rejected as error:
            message = str(error)
            if provider.size > provider.window:
                message = (
                    f"The input token count ({provider.size}) exceeds the maximum number of tokens allowed "
                    f"({provider.window})."
                )
            return 400, {}, encoded({"error": {"code": 400, "status": "INVALID_ARGUMENT", "message": message}})
        part = self.server.script(body)
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        if not streams:
            return 200, {}, encoded(reply | {"usageMetadata": usage})
        return 200, {}, b"".join(b"data: %s\n\n" % encoded(chunk) for chunk in (reply, {"usageMetadata": usage}))

    def converse(self, body, streams):
        provider = self.server.provider = Converse(self.server.window)
        try:
            usage = provider.accept(body["messages"], body.get("system"), body["toolConfig"]["tools"])
        except Rejected as error:
            if streams and self.server.refuses_inside_streams:
                return 200, {}, frame("exception", "validationException", {"message": str(error)})
            return 400, {"x-amzn-ErrorType": "ValidationException"}, encoded({"message": str(error)})
        if not streams:
            message = {"role": "assistant", "content": [{"text": "ok"}]}
            return 200, {}, encoded({"output": {"message": message}, "stopReason": "end_turn", "usage": usage})
        events = {
            "messageStart": {"role": "assistant"},
            "contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": "ok"}},
            "metadata": {"usage": usage},
        }
        return 200, {}, b"".join(frame("event", name, event) for name, event in events.items())

    def log_message(self, *_):
        pass


def encoded(value):
    return json.dumps(value).encode()


def frame(kind, name, payload):
    """One message of Amazon's event stream encoding."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(">B", len(key)) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    prelude = struct.pack(">II", 16 + len(headers) + len(encoded(payload)), len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + encoded(payload)
    return message + struct.pack(">I", zlib.crc32(message))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.bodies, server.window, server.refuses_inside_streams = [], 10**9, False
        server.script = lambda body: {"text": "ok"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def client_of(sdk, server):
    if sdk == "converse":
        keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none", "region_name": "us-east-1"}
        config = Config(retries={"total_max_attempts": 1}, defaults_mode="legacy")
        return boto3.client("bedrock-runtime", endpoint_url=server.url, config=config, **keys)
    server.client = genai.Client(vertexai=False, api_key="none", http_options={"base_url": server.url})
    return server.client.aio.models if sdk == "gemini-async" else server.client.models


def wrapped(method, server, session):
    sdk, name = method.split()
    return session.wrap_model(getattr(client_of(sdk, server), name))


def arguments_of(method, messages):
    if method.startswith("converse"):
        return {"modelId": "m", "messages": messages, "system": [{"text": "Be good."}]}
    contents = [types.Content.model_validate(content) for content in messages]
    return {"model": "m", "contents": contents, "config": types.GenerateContentConfig(system_instruction="Be good.")}


def format_of(method):
    return re.match("[a-z]+", method)[0]


def run(function, **arguments):
    """The reply, or a stream's events."""

    async def finish(awaitable):
        reply = await awaitable
        return [event async for event in reply] if hasattr(reply, "__anext__") else [reply]

    reply = function(**arguments)
    if inspect.isawaitable(reply):
        return asyncio.run(finish(reply))
    if isinstance(reply, dict) and "stream" in reply:
        assert reply["ResponseMetadata"]["HTTPStatusCode"] == 200
        reply = reply["stream"]
    return list(reply) if hasattr(reply, "__next__") else [reply]


def declared(body):
    if "toolConfig" in body:
        return [tool["toolSpec"]["name"] for tool in body["toolConfig"]["tools"]]
    return [function["name"] for tool in body["tools"] for function in tool["functionDeclarations"]]


def handle_in(value):
    return re.search(r"r_[a-z0-9]{8}", json.dumps(value))[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_request_is_prepared_and_its_usage_recorded(method, server):
    session, format = Session(window=128_000), format_of(method)
    arguments = arguments_of(method, history(1, format=format) + turn(1, format=format, text=HUGE))
    before = copy.deepcopy(arguments)
    assert "ok" in str(run(wrapped(method, server, session), **arguments))

    assert arguments == before
    [body] = server.bodies
    assert declared(body) == OWN_TOOLS
    assert "Be good." in text_of(body)
    assert session.get(handle_in(body)) == HUGE
    assert session.context_tokens == server.provider.size < 5000


@pytest.mark.parametrize(
    ("method", "inside_stream"), [*((method, False) for method in METHODS), ("converse converse_stream", True)]
)
def test_an_overflow_is_learned_from_and_retried(method, inside_stream, server):
    server.window, server.refuses_inside_streams = 6000, inside_stream
    session = Session(window=128_000)
    assert "ok" in str(
        run(wrapped(method, server, session), **arguments_of(method, history(25, format=format_of(method))))
    )
    assert len(server.bodies) == 2
    assert session.context_tokens == server.provider.size < session.window == 6000


@pytest.mark.parametrize("method", METHODS)
def test_other_errors_pass_unchanged(method, server):
    with pytest.raises((ClientError, errors.ClientError), match="must start with a user"):
        run(wrapped(method, server, Session()), **arguments_of(method, turn(0, format=format_of(method))))
    assert len(server.bodies) == 1


def test_bytes_reach_the_server_as_they_were(server):
    picture = base64.b64decode(png(90, 90)) + bytes(range(256))
    loose = ["Look.", types.Part.from_bytes(data=picture, mime_type="image/png")]
    wrapped(METHODS[0], server, Session())(model="m", contents=loose)
    said, shown = server.bodies[0]["contents"][0]["parts"]
    assert (said, base64.urlsafe_b64decode(shown["inlineData"]["data"])) == ({"text": "Look."}, picture)

    message = {"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": picture}}}]}
    wrapped("converse converse", server, Session())(modelId="m", messages=[message])
    assert base64.b64decode(server.bodies[1]["messages"][0]["content"][0]["image"]["source"]["bytes"]) == picture


def call_of(name, **arguments):
    return {"functionCall": {"name": name, "args": arguments}, "thoughtSignature": "c2ln"}


def test_gemini_reads_a_result_back(server):
    session = Session(window=128_000)
    create = wrapped(METHODS[0], server, session)
    contents = history(0, format="gemini") + turn(0, format="gemini", text=HUGE)
    server.script = lambda body: call_of("read_result", handle=handle_in(body["contents"]), pattern="needle")
    reply = create(model="m", contents=contents)
    contents.append(reply.candidates[0].content)
    contents.append({"role": "user", "parts": [session.answer(call) for call in reply.function_calls]})
    create(model="m", contents=contents)
    assert "needle 4711" in text_of(server.bodies[-1]["contents"][-1])


@pytest.mark.parametrize("method", METHODS[:4])
def test_each_round_of_automatic_function_calling_is_prepared(method, server):
    def dump(table: str) -> str:
        """Dump a table."""
        return HUGE

    def script(body):
        if len(body["contents"]) == 1:
            return call_of("dump", table="orders")
        if len(body["contents"]) == 3:
            return call_of("read_result", handle=handle_in(body["contents"]), pattern="needle")
        return {"text": "Found."}

    server.script, session = script, Session(window=128_000)
    assert "Found." in str(run(wrapped(method, server, session), model="m", contents="Dump.", config={"tools": [dump]}))
    assert [declared(body) for body in server.bodies] == [["dump", *OWN_TOOLS]] * 3
    assert "needle 4711" in text_of(server.bodies[-1]["contents"][-1])
    assert server.provider.size < 5000


def test_functions_that_the_sdk_may_not_run_are_still_declared(server):
    def dump(table: str) -> str:
        """Dump a table."""

    config = {"tools": [dump], "automatic_function_calling": {"disable": True}}
    wrapped(METHODS[0], server, Session())(model="m", contents=prose(10), config=config)
    assert declared(server.bodies[0]) == ["dump", *OWN_TOOLS]


def test_a_method_that_takes_no_history_is_refused(server):
    bedrock, models = client_of("converse", server), client_of("gemini", server)
    for method in (bedrock.invoke_model, models.embed_content, server.client.chats.create(model="m").send_message):
        with pytest.raises(InvalidInput, match="wrap_model takes"):
            Session().wrap_model(method)


@pytest.mark.parametrize("method", METHODS)
def test_a_phase_boundary_asks_for_notes_and_runs_no_function(method, server):
    events, ran = [], []
    session = Session(window=128_000, on_event=events.append)
    arguments = arguments_of(method, history(12, format=format_of(method)))

    def pay() -> str:
        ran.append("pay")
        return "paid"

    if method.startswith("gemini"):
        arguments["config"].tools = [pay]
    call = {"functionCall": {"name": "pay", "args": {}}}
    server.script = lambda body: call if "notes-request" in str(body["contents"][-1]) else {"text": "ok"}
    session.compact_next()
    run(wrapped(method, server, session), **arguments)

    asked, _ = server.bodies
    assert "notes-request" in str(asked)
    [failure] = [event.data for event in events if event.kind == "notes_failed"]  # the server accepted it
    assert failure["input_tokens"] > 1000
    assert ran == []


class Audit(pydantic.BaseModel):
    verdict: str = pydantic.Field(description=prose(4000))


SCHEMA = Audit.model_json_schema()
TEXT_FORMAT = {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(SCHEMA)}}}


@pytest.mark.parametrize(
    ("method", "output"),
    [
        ("gemini generate_content", {"config": {"response_json_schema": SCHEMA}}),
        ("gemini generate_content", {"config": types.GenerateContentConfig(response_schema=list[Audit])}),
        ("gemini generate_content", {"config": {"response_schema": types.Schema(description=prose(4000))}}),
        ("converse converse", {"outputConfig": {"textFormat": TEXT_FORMAT}}),
    ],
)
def test_the_schema_of_the_answer_is_counted(method, output, server):
    arguments = arguments_of(method, history(0, format=format_of(method))) | output
    with pytest.raises(ContextOverflow, match="the schema of the answer"):
        wrapped(method, server, Session(window=3000))(**arguments)
