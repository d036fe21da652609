import json

import pytest

from benchmarks import chat, notes, scoring, wires, workload
from benchmarks.peers.driver import Driver, ResultStore

LINE = "the quick brown fox jumps over the lazy dog"
HISTORY = [
    chat.user("Mend it."),
    chat.assistant(None, [("a", "read", {})]),
    chat.result("a", f"1\tsrc/app.py costs 12.50\n2\t{LINE}"),
    chat.assistant(None, [("b", "wait", {})]),
    chat.result("b", "Done."),
    chat.assistant("It was 12.50.", [("c", "edit", {"path": "src/app.py", "old": LINE, "new": "never_seen"})]),
]


@pytest.fixture(autouse=True)
def a_token_for_each_word(monkeypatch):
    monkeypatch.setattr(chat, "text_tokens", lambda text: len(text.split()))


class Sending(Driver):
    def __init__(self, step):
        self.step, self.summaries = step, []


def score(step, history=HISTORY, window=1000):
    return scoring.score(Sending(step), history, scoring.requests(history), window)


def test_a_request_needs_only_what_came_before_it():
    first, second, third = scoring.requests(HISTORY)
    assert (first.length, second.length, third.length) == (1, 3, 5)
    assert third.needs == {"ids": {"src/app.py"}, "lines": {LINE}, "figures": {"12.50"}}


def test_a_growing_history_is_written_once_and_then_read_from_the_cache():
    total = score(list)
    assert total["tokens"] == 6 + 30 + 41
    assert total["bill"] == pytest.approx(1.25 * 41 + 0.1 * (6 + 30))
    assert (total["failed"], total["blind"], total["breaks"], total["kept"]) == (0, 0, 0, 1)


def test_dropping_a_turn_breaks_the_cache_and_costs_a_look_up():
    total = score(lambda history: history[:1] + history[1:][-2:])
    assert (total["blind"], total["breaks"], total["failed"]) == (1, 1, 0)
    assert total["lookups"] == pytest.approx(0.1 * 17 + 500 + 1250)
    columns = scoring.columns(total)
    assert columns["ids lost %"] == columns["lines lost %"] == columns["figures lost %"] == 100


def test_requests_fail_when_too_large_unpaired_or_raising():
    assert score(list, window=30)["failed"] == 1
    assert score(lambda history: history[-1:])["failed"] == 2
    assert score(lambda history: 1 / 0)["failed"] == 3


@pytest.mark.parametrize("field", [workload.Coding, workload.Travel])
def test_generated_work_is_seeded_valid_and_reaches_back(field):
    history = workload.conversation(field(1), 80)
    assert history == workload.conversation(field(1), 80) != workload.conversation(field(2), 80)
    assert scoring.well_paired(history)
    assert score(list, history, 10**6)["blind"] == 0 < score(lambda sent: sent[-6:], history)["blind"]


def test_resultstore_is_driven_to_compact():
    history = workload.conversation(workload.Travel(1), 30)
    with ResultStore(8000, trigger=0.3) as driver:
        total = scoring.score(driver, history, scoring.requests(history), 8000)
    assert total["failed"] == 0 < total["breaks"]


@pytest.mark.parametrize("wire", [list, wires.responses, wires.anthropic])
def test_each_wire_format_is_read_as_the_same_conversation(wire, tmp_path):
    history = workload.conversation(workload.Coding(1), 20)[1:]
    (tmp_path / "chat.json").write_text(json.dumps(list(wire(history))))
    [read] = workload.histories(tmp_path)
    assert list(wires.anthropic(read)) == list(wires.anthropic(history))


def test_the_notes_benchmark_bills_the_notes_and_gives_the_same_figures_each_time():
    history = workload.conversation(workload.Travel(1), 60)
    conversations = [(history, scoring.requests(history))]
    off, on = notes.bill_rows(conversations, 8000)
    assert off["failed"] == on["failed"] == off["model calls"] == off["paid for notes (M)"] == 0
    assert on["model calls"] > 0
    assert on["bill (M)"] > on["paid for notes (M)"] > 0
    assert [off, on] == list(notes.bill_rows(conversations, 8000))


def test_a_sentence_with_an_invented_name_counts_as_not_kept():
    assert notes.kept_by_the_check("I read src/app.py. I read src/gone.py.", HISTORY) == (16, 33)
