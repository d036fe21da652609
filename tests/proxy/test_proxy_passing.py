"""What the proxy leaves alone, and how it fails."""

import gzip
import http.client
import json
import socket
import threading
import time
import zlib

import pytest

from resultstore.proxy import bodies
from resultstore.proxy.replies import Tap
from tests.support.http_provider import Raw, sse
from tests.support.proxied import PATHS, request

STREAM = {"content-type": "text/event-stream"}
CHAT = PATHS["chat"]


@pytest.mark.parametrize("format", PATHS)
def test_a_request_with_nothing_to_cut_goes_on_byte_for_byte(proxy, provider, format):
    data = json.dumps(request(format, 2, stream=True), indent=3).encode()[:-1] + b', "new": 1.10}'
    proxy.send(f"{PATHS[format]}?beta=true", data, {"x-new": "1", "connection": "x-hop", "x-hop": "1"})
    [seen] = provider.seen
    assert (seen.path, seen.data) == (f"{PATHS[format]}?beta=true", data)
    assert seen.headers.keys() == {"host", "authorization", "x-new", "content-length", "accept-encoding"}


def test_unknown_fields_outlast_a_compaction(proxy, provider):
    body = request("anthropic", 30, safeguards={"mode": ["auto", 10**30]})
    proxy.send(PATHS["anthropic"], body)
    sent = provider.seen[0].body
    assert sent.pop("messages") != body.pop("messages")
    assert sent == body


@pytest.mark.parametrize("method, body", [("GET", None), ("PUT", b"\xff" * 300_000), ("POST", iter([b"a", b"b"]))])
def test_other_paths_pass_in_both_directions(proxy, provider, method, body):
    packed = gzip.compress(b"hello")
    provider.script = lambda _: Raw(207, [packed], {"content-encoding": "gzip", "set-cookie": "a=b"})
    response = proxy.send("/v1/files/a%2Fb?x=%20+y", body, method=method)
    assert (response.status, response.data, response.headers["set-cookie"]) == (207, packed, "a=b")
    proxy.send("/v1/models", method="GET")
    first, second = provider.seen
    assert (first.method, first.path) == (method, "/v1/files/a%2Fb?x=%20+y")
    assert first.data == {"GET": b"", "PUT": body, "POST": b"ab"}[method]
    assert "cookie" not in second.headers


@pytest.mark.parametrize("status", [307, 401, 429, 529])
def test_errors_and_redirects_are_the_clients_to_handle(proxy, provider, status):
    provider.script = lambda _: Raw(status, [b'{"error":', b' "no"}'], {"retry-after": "7", "location": "/elsewhere"})
    response = proxy.send(CHAT, request("chat"))
    assert (response.status, response.data, response.headers["retry-after"]) == (status, b'{"error": "no"}', "7")
    assert len(provider.seen) == 1


@pytest.mark.parametrize("base, path", [("/v1", CHAT), ("/v1/", "/chat/completions"), ("", CHAT)])
def test_the_version_may_be_in_either_url(start, provider, base, path):
    start(provider.url + base).send(path, request("chat"))
    assert provider.seen[0].path == CHAT


@pytest.mark.parametrize("format", PATHS)
def test_a_path_without_a_version_is_compacted_too(proxy, provider, format):
    proxy.send(PATHS[format].removeprefix("/v1"), request(format, 30))
    assert provider.seen[0].tokens < 8000


@pytest.mark.parametrize("format", PATHS)
def test_each_chunk_arrives_before_the_next_is_written(proxy, provider, format):
    chunks = [sse({"type": "response.created"}), b": ping\r\n\r\n", b'data: {"half', b'": [}\n\n', b"data: 7\n\n\xff"]
    received = threading.Semaphore(0)

    def stream():
        for chunk in chunks:
            yield chunk
            received.acquire(timeout=30)

    provider.script = lambda _: Raw(200, stream(), STREAM)
    _, response = proxy.open(PATHS[format], request(format, stream=True))
    for chunk in chunks:
        assert response.read(len(chunk)) == chunk
        received.release()
    assert response.read() == b""


def test_events_are_found_however_the_stream_is_split():
    data = b'event: a\r\ndata: {"a": "\xc3\xa9"}\r\n\r\n: ping\n\ndata: [DONE]\n\ndata:{"b": 2}'
    for size in range(1, len(data)):
        tap = Tap(is_stream=True)
        events = [event for at in range(0, len(data), size) for event, _ in tap.events(data[at : at + size], False)]
        assert [*events, *(event for event, _ in tap.events(b"", True))] == [{"a": "é"}, {"b": 2}]


@pytest.mark.parametrize("path", [CHAT, "/v1/other"])
def test_a_client_that_hangs_up_cancels_the_request(proxy, provider, path):
    def endless():
        while True:
            yield sse({"choices": []})
            time.sleep(0.01)

    provider.script = lambda _: Raw(200, endless(), STREAM)
    connection, response = proxy.open(path, request("chat", stream=True))
    response.read(1)
    connection.close()
    assert provider.hung_up.wait(10)


def test_hanging_up_before_the_provider_answers_cancels_too(start):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        proxy = start(f"http://127.0.0.1:{silent.getsockname()[1]}")
        client = http.client.HTTPConnection("127.0.0.1", proxy.port)
        client.request("POST", CHAT, json.dumps(request("chat")))
        accepted, _ = silent.accept()
        accepted.settimeout(10)
        with accepted, accepted.makefile("rb") as incoming:
            assert incoming.readline().startswith(b"POST ")
            client.close()
            assert incoming.read()  # it returns only once the proxy has closed


def test_a_stream_that_breaks_does_not_look_complete(proxy, provider):
    def breaking():
        yield sse({"choices": []})
        time.sleep(0.1)
        raise RuntimeError

    provider.script = lambda _: Raw(200, breaking(), STREAM)
    with pytest.raises(http.client.IncompleteRead):
        proxy.send(CHAT, request("chat", stream=True))


def test_a_websocket_gets_426(proxy, provider):
    headers = {"connection": "Upgrade", "upgrade": "websocket", "sec-websocket-version": "13"}
    assert proxy.send(PATHS["responses"], headers=headers, method="GET").status == 426
    assert provider.seen == []


def test_an_upstream_that_is_down_gives_502_and_no_key(start, caplog):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        response = start(f"http://127.0.0.1:{unheard.getsockname()[1]}").send(f"{CHAT}?key=secret", request("chat"))
    assert response.status == 502
    assert "upstream" in json.loads(response.data)["error"]["message"]
    assert "secret" not in f"{response.data}{caplog.text}"


@pytest.mark.parametrize("data", [b"not json: secret", b"[1]", b'{"messages": 7}', b'{"messages": [{"odd": 1}]}'])
def test_a_request_that_we_cannot_read_goes_on_with_a_warning(proxy, provider, caplog, data):
    provider.answer = lambda seen: provider.seen.append(seen) or Raw(400, [b"theirs"])
    assert proxy.send(CHAT, data).data == b"theirs"
    assert provider.seen[0].data == data
    assert "goes on unchanged" in caplog.text and "secret" not in caplog.text


def test_a_store_that_fails_leaves_the_request_as_it_was(start, provider, tmp_path, caplog):
    (tmp_path / "file").touch()
    body = request("chat", 30)
    assert start(root=str(tmp_path / "file" / "store")).send(CHAT, body).status == 200
    assert provider.seen[0].body == body
    assert "goes on unchanged" in caplog.text


def zstd(data):
    return (pytest.importorskip("backports.zstd")).compress(data)


@pytest.mark.parametrize("encoding, pack", [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstd)])
def test_a_compressed_body_is_read(proxy, provider, encoding, pack):
    small, large = (pack(json.dumps(request("chat", steps)).encode()) for steps in (1, 30))
    proxy.send(CHAT, small, {"content-encoding": encoding})
    proxy.send(CHAT, large, {"content-encoding": encoding})
    unchanged, compacted = provider.seen
    assert (unchanged.data, unchanged.headers["content-encoding"]) == (small, encoding)
    assert "content-encoding" not in compacted.headers and compacted.tokens < 8000


@pytest.mark.parametrize("encoding, pack", [("identity", bytes), ("gzip", gzip.compress)])
def test_past_the_limit_the_answer_is_an_overflow(proxy, provider, monkeypatch, encoding, pack):
    monkeypatch.setattr(bodies, "MAX_BYTES", 1_000_000)
    data = pack(json.dumps(request("anthropic", task="a" * 5_000_000)).encode())
    response = proxy.send(PATHS["anthropic"], data, {"content-encoding": encoding})
    error = json.loads(response.data)["error"]
    assert (response.status, error["code"]) == (400, "context_length_exceeded")
    assert error["message"].startswith("prompt is too long")
    assert provider.seen == []


def test_half_a_character_does_not_stop_compaction(proxy, provider):
    proxy.send(CHAT, request("chat", 30, task="Audit \ud83d the logs."))
    assert provider.seen[0].tokens < 8000
    assert {"role": "user", "content": "Audit \ud83d the logs."} in provider.seen[0].history


def test_a_history_that_the_server_holds_is_left_alone(proxy, provider):
    body = request("responses", 30, previous_response_id="resp_1")
    proxy.send(PATHS["responses"], body)
    assert provider.seen[0].body == body
