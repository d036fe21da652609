import json
import tempfile
from datetime import datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from resultstore import InvalidInput, Policy
from resultstore.cli import reports
from resultstore.report.billing import Rates
from resultstore.report.replay import replay
from resultstore.report.transcripts import read_transcript
from tests.support.logs import assistant, boundary, chat, save, user

LONG = {"messages": chat(60, lambda turn: "\n".join(f"step {turn} of job {n} went well" for n in range(120)))}
HOSTILE = "[red]</td><script>x</script>\x1b[2J\x9b\u202e\ud800"


@pytest.fixture
def run():
    app = typer.Typer()
    app.command()(reports.report)
    app.command()(reports.replay)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def elements(path):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(Path(path).read_text(encoding="utf-8"))
    return found


def test_an_untouched_history_is_written_once_and_then_read(tmp_path):
    score = replay(read_transcript(save(tmp_path, chat(5))), rates=Rates(1, 3)).without_resultstore
    sizes = [request.tokens for request in score.requests]
    assert len(sizes) == 6 and score.cost == score.cost_with_lookups == sum(sizes[:-1]) + 3 * sizes[-1]


def test_the_agents_own_compaction_counts_and_can_make_it_blind(tmp_path):
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "src/tax_rules.py"}}
    log = [
        user("1", None, "See src/tax_rules.py"),
        assistant("2", "1", "Yes"),
        user("3", "2", "Go"),
        boundary("b", "3"),
    ]
    log += [user("s", "b", "A summary", isCompactSummary=True), assistant("4", "s", call)]
    found = replay(read_transcript(save(tmp_path, log)))
    without, managed = found.without_resultstore, found.with_resultstore
    assert (without.compactions, without.blind_requests, managed.compactions, managed.blind_requests) == (1, 1, 0, 0)
    assert without.cost_with_lookups > without.cost


def test_a_long_run_is_cheaper_fits_and_leaves_nothing_behind(run, tmp_path, monkeypatch):
    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    done = run("replay", save(tmp_path, LONG), "--window", 16_000, "--json", "--html", tmp_path / "page.html")
    figures = json.loads(done.stdout)
    without, managed = figures["without_resultstore"], figures["with_resultstore"]
    assert managed["cost"] < without["cost"] and managed["peak_tokens"] <= 16_000 < without["peak_tokens"]
    assert managed["over_window"] == 0 < without["over_window"] and "1 of 1" in done.stderr
    marks = [tag for tag, _ in elements(tmp_path / "page.html") if tag == "circle"]
    assert len(marks) == managed["compactions"] > 0
    assert not list(scratch.iterdir()) and not (tmp_path / "default-root").exists()


def test_it_says_when_it_would_not_help(run, tmp_path):
    output = run("replay", save(tmp_path, chat(3)), save(tmp_path, chat(2), "other")).stdout
    assert "would not help" in output and "estimates" in output and "7 requests in 2 transcripts" in output


def test_a_refused_request_is_no_saving(tmp_path):
    found = replay(read_transcript(save(tmp_path, {"system": "word " * 3000, "messages": chat(2)})), window=1000)
    assert found.with_resultstore.over_window == 3 and found.with_resultstore.cost >= found.without_resultstore.cost


def test_a_conversation_with_no_request(run, tmp_path):
    path = save(tmp_path, [{"role": "assistant", "content": "Hello"}])
    assert "0 requests" in run("replay", path, "--html", tmp_path / "a.html").stdout
    assert "Assistant" in run("report", path, "--html", tmp_path / "a.html").stdout


@pytest.mark.parametrize("command", [["report", "--detail"], ["replay"]])
def test_transcript_text_stays_text(run, tmp_path, command):
    messages = json.loads(json.dumps(chat(3, lambda turn: "x" * 200)).replace('"read"', json.dumps(HOSTILE)))
    path = save(tmp_path, {"system": f"# {HOSTILE}", "messages": messages}, "<img src=x>[red]\x1b.json")
    done = run(*command, path, *[path] * (command == ["replay"]), "--html", tmp_path / "page.html")
    assert "[red]" in done.stdout and (done.stdout + done.stderr).replace("\n", "").isprintable()
    for tag, attributes in elements(tmp_path / "page.html"):
        assert tag not in ("script", "img", "link") and not {"src", "href"} & set(attributes)
    assert "://" not in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_report_as_json(run, tmp_path):
    figures = json.loads(run("report", save(tmp_path, LONG), "--json").stdout)
    assert sum(figures["parts"].values()) == figures["total_tokens"] == figures["requests"][-1]["tokens"]


def test_bad_options_are_refused_and_no_transcript_is_overwritten(run, tmp_path):
    first, second = save(tmp_path, chat(1)), save(tmp_path, chat(1), "b.jsonl")
    for options in (["--html", first], ["--html", tmp_path / "no" / "page.html"], ["--cache-read", "nan"]):
        with pytest.raises(InvalidInput):
            run("replay", *options, second)
    assert read_transcript(first).messages == chat(1)


def timed_log(minutes_between):
    """A chat of 40 replies with one long pause, after the 30th."""
    log = [user("u0", None, "Tell me about the ledgers.")]
    for n in range(40):
        time = datetime(2026, 1, 1) + timedelta(minutes=n + minutes_between * (n >= 30))
        reply = assistant(f"a{n}", f"u{n}", f"Ledger {n} is fine. " * 52, timestamp=time.isoformat())
        reply["message"]["model"] = "claude-sonnet-5"
        log += [reply, user(f"u{n + 1}", f"a{n}", "Go on.")]
    return log


def test_a_pause_expires_the_cache_and_is_the_moment_to_compact(tmp_path):
    warm, cold = (replay(read_transcript(save(tmp_path, timed_log(pause))), 20_000) for pause in (3, 5))
    assert (warm.without_resultstore.cold_requests, cold.without_resultstore.cold_requests) == (0, 1)
    assert cold.without_resultstore.requests[30].cached == 0 < warm.without_resultstore.requests[30].cached
    assert [found.with_resultstore.requests[30].compacted for found in (warm, cold)] == [False, True]


def test_the_notes_are_in_the_bill(tmp_path):
    transcript = read_transcript(save(tmp_path, timed_log(0)))
    noted = replay(transcript, 20_000).with_resultstore
    plain = replay(transcript, 20_000, policy=Policy(model_notes=False)).with_resultstore
    assert noted.cost > plain.cost
    assert noted.notes_cost > 5 * 2000
    assert plain.notes_cost == 0
