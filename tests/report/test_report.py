import pytest

from resultstore import Policy
from resultstore.report import Body, Request, build_report
from resultstore.report.overview import report_on
from resultstore.report.transcripts import read_transcript
from resultstore.tokens import Counter, estimate
from tests.support.logs import assistant, chat, save, tool, user

RULES = "Keep every answer short and plain. " * 300
SOURCE = "\n".join(f"value_{number} = compute({number})" for number in range(100))


def report(messages, policy=None, **options):
    return build_report(messages, policy=policy or Policy(), window=128_000, counter=Counter(), **options)


def findings(check, messages, **options):
    return [found for found in report(messages, **options).findings if found.check == check]


def test_each_kind_is_counted_and_the_parts_add_up():
    call = {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "a.py"}}
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    found = report(
        [
            {"role": "user", "content": "<local-command-stdout>ok</local-command-stdout>"},
            {"role": "user", "content": [{"type": "text", "text": "What is this?"}, image]},
            {
                "role": "assistant",
                "content": [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A"}, call],
            },
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": SOURCE}]},
        ],
        system=RULES,
        tools=[tool("read")],
    )
    assert all(found.parts.values()) and sum(found.parts.values()) == found.total_tokens
    assert (found.parts["system"], found.parts["tool_results"]) == (estimate(RULES), estimate(SOURCE))
    assert [(use.name, use.calls, use.result_tokens) for use in found.tools] == [("read", 1, estimate(SOURCE))]
    assert found.largest_results[0].name == "read: a.py"
    assert f"{found.total_tokens:,} tokens" in str(found) and "read: a.py" in found.text(detail=True)


def test_an_empty_conversation():
    assert "0 tokens" in report([]).text(detail=True)


@pytest.mark.parametrize("reported", [7, 700, 70_000])
def test_the_providers_figure_is_the_total(reported):
    found = report(chat(3, lambda turn: SOURCE), usage=[Request(reported, sent=5)])
    assert found.total_tokens == sum(found.parts.values()) == reported
    assert min(found.parts.values()) >= 0 and found.tokens_since > estimate(SOURCE)


def test_sections_of_the_system_prompt():
    system = "You help.\n# Style\nBe brief.\n```sh\n# a comment\n```\n<skills>\npdf\nContents of /a/CLAUDE.md\n# Own\nx"
    names = {section.name for section in report([], system=system).system_sections}
    assert names == {"You help.", "Style", "skills", "/a/CLAUDE.md"}


@pytest.mark.parametrize(
    "opening",
    [
        "<system-reminder>\nContents of /a/CLAUDE.md (project instructions):\n",
        "# AGENTS.md instructions for /a\n",
        "<session_context>\n--- Context from: GEMINI.md ---\n",
    ],
)
def test_a_large_context_file_is_a_candidate_for_skills(opening):
    (found,) = findings("large_context_files", [{"role": "user", "content": f"{opening}# A\n{RULES}\n# B\n{RULES}"}])
    assert ".md" in found.problem and "SkillCatalog" in found.advice
    assert found.tokens == pytest.approx(2 * estimate(RULES), rel=0.02)
    assert not findings("large_context_files", [{"role": "user", "content": f"{opening}Be brief."}], system=RULES * 2)


def test_idle_cost_is_observed_or_projected():
    short, long = (report(chat(turns, lambda turn: "ten words " * 50), system=RULES).idle for turns in (3, 60))
    assert short.prefix_tokens == estimate(RULES) and short.question_tokens == estimate("Fix the build.")
    assert 10 < long.outgrown_after < 60 and abs(short.outgrown_after - long.outgrown_after) <= 1


def test_a_prefix_that_the_log_omits_is_inferred_and_the_hit_rate_is_real(tmp_path):
    log = [user("1", None, "Hi"), assistant("2", "1", "Yes?", tokens=9000), user("3", "2", "Bye")]
    found = report_on(read_transcript(save(tmp_path, [*log, assistant("4", "3", "Bye", tokens=11_000, cached=9000)])))
    assert 8980 < found.idle.prefix_tokens < 9000 and found.cache_hit_rate == 0.45


def test_use_against_each_cap_and_reserve():
    policy = Policy(
        max_prefix_tokens=100,
        max_results_tokens=9000,
        max_history_tokens=9000,
        reserve_recent_tokens=estimate(SOURCE) + 100,
        reserve_output_tokens=8000,
    )
    found = report(chat(3, lambda turn: SOURCE), policy, system=RULES)
    prefix, results, history, recent, output = found.budget
    assert prefix.used + history.used == output.used == found.total_tokens and output.limit == 120_000
    assert results.used == 3 * estimate(SOURCE) and estimate(SOURCE) < recent.used <= recent.limit
    assert [line.split()[0] for line in str(found).splitlines() if " over " in line] == ["max_prefix_tokens"]


def test_a_file_read_again_is_found_but_not_one_read_in_pages():
    def arguments(turn):
        return {"command": f"head -n {900 + turn} src/app.py"}

    (found,) = findings("repeated_reads", chat(4, lambda turn: SOURCE, arguments))
    assert "src/app.py (4 times)" in found.problem and found.tokens == 3 * estimate(SOURCE)
    assert not findings("repeated_reads", chat(4, lambda turn: SOURCE.replace("value", f"v{turn}"), arguments))


def test_long_results_follow_the_policy():
    messages = chat(1, lambda turn: SOURCE * 40)
    assert findings("long_results", messages)[0].tokens == estimate(SOURCE * 40)
    assert not findings("long_results", messages, policy=Policy(pinned_tools=["read"]))


def test_unused_tools_and_a_short_prefix():
    tools = [tool("read"), tool("deploy"), tool("read_result")]
    assert findings("unused_tools", chat(1), tools=tools)[0].problem == "1 tool declared and never called: deploy."
    assert findings("short_prefix", chat(1), tools=tools)
    assert not findings("short_prefix", chat(1), tools=tools, system=RULES)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda n: Body(chat(n), system=f"It is 2026-03-01 10:0{n}:00. {RULES}"), "system prompt, by a timestamp"),
        (lambda n: Body([{"role": "system", "content": f"Run {n}f3a9c2e-77. {RULES}"}, *chat(n)]), "prompt, by an id"),
        (lambda n: Body(chat(n), [tool("a"), tool("b")][:: (-1) ** n], RULES), "tools, by tool order"),
        (lambda n: Body(chat(n), [tool("a", "x" * n)], RULES), "tools, by other tools"),
        (lambda n: Body(chat(n, lambda turn: "a" * n + SOURCE)), "history, by an edit (first at request 2, message 2"),
    ],
)
def test_a_changing_prefix_is_placed_and_explained(body, words):
    (found,) = findings("prefix_changes", body(3).messages, bodies=[body(n) for n in (1, 2, 3)])
    assert words in found.problem and "2 times" in found.problem and found.tokens > 1000


def test_a_moved_cache_marker_and_a_compaction_are_no_fault():
    marked = [{"role": "user", "content": [{"type": "text", "text": "Fix the build.", "cache_control": {"type": "x"}}]}]
    found = report([], bodies=[Body(marked), Body(chat(3)), Body([{"role": "user", "content": "A summary"}])])
    assert not found.findings and [request.compacted for request in found.requests] == [False, False, True]


def test_cache_drops_are_told_apart():
    usage = [Request(9000, 0, time=1), Request(9500, 9000, time=9), Request(9900, 500, time=999)]
    usage += [Request(3000, 0, compacted=True), Request(3500, 0, model="other")]
    pause, model = findings("cache_drops", [], usage=usage)
    assert (pause.tokens, model.tokens) == (9000, 3000) and "pause" in pause.problem and "model" in model.problem
