"""`resultstore probe` as a process, against a model on loopback that reads the evidence as far as it is able."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from xml.etree import ElementTree

import pytest

from resultstore import InvalidInput
from resultstore.report.probe.cases import Case, generate_cases, read_cases
from resultstore.report.probe.cost import describe_cost
from resultstore.report.probe.server import key_for
from tests.support.llama import llama_url  # noqa: F401 (a fixture)
from tests.support.logs import save

SMALL = ["--count", "1", "--sizes", "1000,2000,4000"]
REQUESTS = 3 + 1 + 3 * 9  # with no filler, the calibration, and each size


def solve(prompt):
    """The right answer to a generated case, worked out from the whole prompt."""
    question = prompt.rpartition("\n")[2]
    depot = re.search(r"depot ([A-Z]\w+)", question)[1]
    if "crates" in question:
        return str(sum(map(int, re.findall(rf"Depot {depot} shipped a load of (\d+)", prompt))))
    forwards = dict(re.findall(r"Depot (\w+) forwards all its mail to depot (\w+)", prompt))
    while depot in forwards:
        depot = forwards[depot]
    return re.search(rf"depot {depot} is (\d+)", prompt)[1]


def error(status, message):
    return status, {"error": {"message": message}}


class Model(ThreadingHTTPServer):
    """Its tokenizer is unlike ours. A test replaces `reply`, `count` or `refuse`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answered = []
        self.reply = solve
        self.count = lambda prompt: 30 + len(prompt) // 3
        self.refuse = lambda request, prompt: None

    def respond(self, request):
        prompt = request["messages"][0]["content"]
        if refusal := self.refuse(request, prompt):
            return refusal
        self.answered.append(prompt)
        choice = {"message": {"role": "assistant", "content": self.reply(prompt)}, "finish_reason": "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": self.count(prompt)}}

    def handle_error(self, request, address):
        """An interrupted client hangs up."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        status, body = self.server.respond(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        yield server
        server.shutdown()


def command(url, *options):
    return [sys.executable, "-m", "resultstore", "probe", "--base-url", url, "--model", "m", *map(str, options)]


def probe(url, *options, status=0, input=""):
    done = subprocess.run(command(url, *options), capture_output=True, text=True, input=input, timeout=300)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def curve(url, *options):
    return json.loads(probe(url, *options, "--yes", "--json").stdout)


def test_it_finds_the_size_at_which_a_model_starts_to_fail_by_the_servers_count(model, tmp_path):
    model.reply = lambda prompt: solve(prompt) if model.count(prompt) < 3000 else "I do not know."
    found = curve(model.url, *SMALL)
    assert found["effective_tokens"] == 2000 and found["verdict"].endswith("Policy(compact_at=2_000)")
    assert [point["overall"]["hits"] for point in found["sizes"]] == [9, 9, 0]
    assert all(abs(point["reported_tokens"] / point["size"] - 1) < 0.03 for point in found["sizes"])
    assert found["sizes"][0]["overall"]["low"] == pytest.approx(0.701, abs=0.001)  # Wilson, for 9 of 9
    assert len(model.answered) == REQUESTS and not list(tmp_path.rglob("*.jsonl"))


def test_own_cases_and_filler_show_a_model_that_is_lost_in_the_middle(model, tmp_path):
    def reply(prompt):
        lost = len(prompt) > 5000 and 0.45 < prompt.index("Zürich") / len(prompt) < 0.55
        return "<think>Zürich?</think>Bern" if lost else "In ZÜRICH."

    model.reply = reply
    cases = save(tmp_path, [{"context": "The office is in Zürich.", "question": "Where?", "answer": "Zürich"}])
    filler = save(tmp_path, "my own words on one long line " * 100, "filler.txt")
    options = ["--cases", cases, "--filler", filler, "--sizes", "4000,1000", "--chart", tmp_path / "curve.svg"]
    done = probe(model.url, *options, input="y\n")
    assert re.search(r"4,000 +100% \[21-100\] +0% \[0-79\] +100%", done.stdout)
    assert done.stdout.endswith("Use Policy(compact_at=1_000)\n")
    assert "will be repeated" in done.stderr and "100% done" in done.stderr
    assert model.answered[-1].count("my own words") > 100
    assert len(ElementTree.parse(tmp_path / "curve.svg").findall(".//{*}circle")) == 1 + 2 * 3


@pytest.mark.parametrize(("longest", "cause"), [(0, "too hard"), (500, "smaller --sizes")])
def test_a_model_that_fails_at_the_smallest_size_gets_no_policy(model, longest, cause):
    model.reply = lambda prompt: solve(prompt) if model.count(prompt) < longest else ""
    found = curve(model.url, "--count", 1, "--sizes", 1000)
    assert found["effective_tokens"] is None
    assert "fails even at the smallest size" in found["verdict"] and cause in found["verdict"]


def test_a_size_that_holds_above_one_that_fails_is_not_recommended(model):
    model.reply = lambda prompt: "" if 1500 < model.count(prompt) < 3000 else solve(prompt)
    assert curve(model.url, *SMALL)["effective_tokens"] == 1000


def test_nothing_is_sent_without_consent(model):
    done = probe(model.url, *SMALL, status=1)
    assert f"{REQUESTS} requests: about 6" in done.stderr and not model.answered


def test_the_cost_is_in_dollars_where_the_price_is_known():
    assert describe_cost("gpt-4o", [100_000] * 10, 1000).endswith("about $2.50 to $2.60.")
    assert describe_cost("my-own", [100], 10).endswith("is not known.")


def test_a_refused_size_ends_the_probe_and_is_not_scored(model):
    too_long = error(400, "This model's maximum context length is 3000 tokens.")
    model.refuse = lambda request, prompt: model.count(prompt) > 3000 and too_long
    found = curve(model.url, *SMALL)
    assert (found["effective_tokens"], found["refused_size"], len(found["sizes"])) == (2000, 4000, 2)


def test_a_server_that_cuts_the_prompt_in_silence_does_not_pass_or_inflate_the_bill(model):
    count = model.count
    model.count = lambda prompt: min(count(prompt), 2100)
    found = curve(model.url, *SMALL)
    assert found["effective_tokens"] == 2000 and found["sizes"][2]["cut"]
    assert max(map(count, model.answered)) < 4200


@pytest.mark.parametrize("reported", [None, 10])
def test_without_usable_counts_the_sizes_are_called_estimates(model, reported):
    model.count = lambda prompt: reported
    found = curve(model.url, "--count", 1, "--sizes", 1000)
    assert found["effective_tokens"] == 1000 and "estimates" in found["caveats"][-1]


def test_rate_limits_and_a_reasoning_models_refusals_are_ridden_out(model):
    limits = [error(429, "Rate limit reached")] * 8

    def refuse(request, prompt):
        if "max_tokens" in request:
            return error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.")
        if "temperature" in request:
            return error(400, "'temperature' does not support 0 with this model.")
        return len(model.answered) == 5 and limits and limits.pop()

    model.refuse = refuse
    assert curve(model.url, *SMALL, "--parallel", 1)["effective_tokens"] == 4000 and not limits


def test_after_a_failure_no_answer_is_paid_for_twice(model, tmp_path):
    model.refuse = lambda request, prompt: len(model.answered) >= 10 and error(429, "Rate limit reached")
    assert "answers are kept" in probe(model.url, *SMALL, "--yes", status=1).stderr
    (journal,) = tmp_path.rglob("*.jsonl")
    assert journal.stat().st_mode & 0o077 == 0
    journal.write_bytes(journal.read_bytes() + b'\n{"trial": [')
    model.refuse = lambda request, prompt: None
    assert curve(model.url, *SMALL)["effective_tokens"] == 4000
    assert len(model.answered) == REQUESTS


@pytest.mark.parametrize(
    "body", [{"error": "upstream"}, "<html>", {"choices": [{"message": {"content": ""}, "finish_reason": "error"}]}]
)
def test_a_failure_with_status_200_is_not_scored_as_a_miss(model, body):
    model.refuse = lambda request, prompt: (200, body)
    assert "did not answer with a chat completion" in probe(model.url, *SMALL, "--yes", status=1).stderr


def test_after_ctrl_c_no_answer_is_paid_for_twice(model):
    ended = threading.Event()

    def interrupt(request, prompt):
        if len(model.answered) == 10:
            os.kill(process.pid, signal.SIGINT)
            ended.wait(30)
            return error(500, "Nobody is listening.")
        return None

    model.refuse = interrupt
    process = subprocess.Popen(
        command(model.url, *SMALL, "--parallel", 1, "--yes"),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert process.wait(60) == 130
    ended.set()
    model.refuse = lambda request, prompt: None
    assert "Resuming with 10 answers" in probe(model.url, *SMALL, "--yes").stderr
    assert len(model.answered) == REQUESTS


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--sizes", "4k"], "whole numbers"), (["--sizes", "4,000"], "from 200"), (["--kinds", "poem"], "--kinds takes")],
)
def test_bad_options_are_refused_before_anything_is_sent(model, options, message):
    assert message in probe(model.url, *options, "--yes", status=1).stderr and not model.answered


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"context": "a", "question": "b", "answer": 1}, {"context": "a", "question": "b"}], "line 2 lacks"),
        ([{"context": "a", "question": "b", "answer": " "}], "answer must be"),
        ([{"context": 1, "question": "b", "answer": "c"}], "must be text"),
        ('{"context": "a", "question": "b", "answer": 1}\n{"cont', "line 2 is not valid"),
        ("", "no cases"),
    ],
)
def test_a_bad_case_is_named(tmp_path, content, message):
    with pytest.raises(InvalidInput, match=message):
        read_cases(save(tmp_path, content))


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("42", ["42.", "**42** crates", "42.0", "order-42"], ["142", "3.42", "42.5", "420", "-42", "is -42"]),
        ("1200", ["1,200", "$1200"], ["1,200,000", "1, 200"]),
        ("New York", ["new\nyork!"], ["New Yorker"]),
        ("北京", ["在北京市"], ["南京"]),
    ],
)
def test_an_answer_counts_as_a_whole_word_or_number(answer, right, wrong):
    case = Case("own", "", "", (answer,))
    assert [reply for reply in right + wrong if case.is_answered_by(reply)] == right


def test_generated_cases_can_be_solved_but_not_by_copying():
    for case in generate_cases(["lookup", "chain", "sum"], 200):
        assert case.is_answered_by(solve(f"{case.evidence}\n{case.question}"))
        assert not case.is_answered_by(case.evidence)


def test_a_real_server(llama_url):  # noqa: F811
    found = curve(f"{llama_url}/v1", "--kinds", "lookup", "--count", 1, "--sizes", "400,6000", "--max-output", 24)
    assert found["refused_size"] == 6000 and found["bare"]["hits"] == 1
    assert abs(found["sizes"][0]["reported_tokens"] - 400) < 25


def test_a_key_for_openai_goes_to_no_other_company(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    assert key_for("https://api.openai.com/v1") == key_for("http://127.0.0.1:8080/v1") == "for-openai"
    assert key_for("https://models.example/v1") is None
    monkeypatch.setenv("RESULTSTORE_PROBE_KEY", "for-this-server")
    assert key_for("https://models.example/v1") == "for-this-server"
