"""Which calls the timeline shows when room is short, and how it accounts for the rest."""

import re

import pytest

from resultstore import Session
from resultstore.digest.calls import Argument
from resultstore.digest.effects import effect_of
from resultstore.digest.facts import FactFinder
from resultstore.digest.far_past import FarPast
from resultstore.digest.passage import Passage
from resultstore.digest.signatures import signatures
from resultstore.history import Note
from resultstore.host import is_host_text, split_host_text
from tests.support.conversations import prose
from tests.support.digests import FILLER, crowded_digest, digest_of, routine, talk, turn


def source(name, lines=40):
    return "\n".join(f"def {name}_step_{n}(order): return apply_rule_{name}_{n}(order)" for n in range(lines))


def edit(file, n):
    return turn("Saved.", "amend", path=file, text=f"{n}\n{n + 1}")


@pytest.mark.parametrize(
    ("command", "effect"),
    [
        ("cd app && sed -n '1,80p' a.py | head -5", "looks"),
        ('rg -n "push|rm -rf" src 2>/dev/null', "looks"),
        ("git status --short; git diff", "looks"),
        ("deploy-tool release --help", "looks"),
        ("cat a.txt > b.txt", "unknown"),
        ("find . -name x -delete", "unknown"),
        ("pytest -q | tail -3", "unknown"),
        ("sed -i s/a/b/ a.py", "changes"),
        ("sed -E -i.bak s/a/b/ a.py", "changes"),
        ("sed -Ei 's/a/b/' a.py", "changes"),
        ("sed -e 's/a/b/' a.py --in-place", "changes"),
        ("sed -E  \\\n  -i s/a/b/ a.py", "changes"),
        ("sed -n 1,5p $(find . -iname a.py)", "looks"),
        ("sed -n '/ -i /p' my-input.txt", "looks"),
        ("git diff && git commit -m 'ls'", "changes"),
        ("gh pr create --fill", "changes"),
    ],
)
def test_a_command_only_looks_if_all_its_parts_do(command, effect):
    assert effect_of("sh", [Argument("command", command)], None) == effect


@pytest.mark.parametrize(
    ("tool", "arguments", "effect"),
    [
        ("delete_keys", {"pattern": "tmp:*"}, "changes"),
        ("text_replace_editor", {"command": "view", "path": "lib/a.py"}, "looks"),
        ("run_script", {"path": "lib/a.py"}, "unknown"),
    ],
)
def test_a_tools_verb_tells_its_effect(tool, arguments, effect):
    assert effect_of(tool, [Argument(*pair) for pair in arguments.items()], arguments.get("path")) == effect


@pytest.mark.parametrize(("tool", "file"), [("run_script", "db/migrate.py"), ("lodge", "tax/december.xml")])
def test_a_call_that_runs_or_hands_in_a_file_is_told_with_its_outcome(tmp_path, tool, file):
    lines = [f"{part} has been checked against the rules that apply to it" for part in "ABCDEFGHIJKLMNOPQRST"]
    result = "\n".join([*lines[:10], "ERROR: the period is closed", *lines[10:]])
    digest = crowded_digest(tmp_path, talk("Go.") + turn(result, tool, path=file), window=8000)
    assert re.search(rf"{tool}\({file}\) r_\w+\s(> .*\n)*> … ERROR: the period is closed", digest)


def test_a_figure_that_ends_every_result_is_not_taken_for_bookkeeping(tmp_path):
    history = talk("What is left in each account?")
    for n in range(5):
        history += turn(f"{prose(300, n)}\nBalance: {n + 1}407.50 EUR", "statement", account=n)
    digest = digest_of(Session(root=tmp_path).compact(history + talk("And?", "Hm.")))
    assert digest.count("407.50 EUR") == 5


def test_a_gap_stands_after_the_remarks_that_its_calls_may_have_outdated(tmp_path):
    history = talk("Notify all tenants.")
    for n in range(200):
        history += turn("queued", "send_letter", tenant=f"flat {n}")
        if n == 10:
            history.append({"role": "assistant", "content": "So far 11 letters are out. The check on LC-2291 failed."})
    digest = digest_of(Session(root=tmp_path, window=4000).compact(history + talk("And?", "Hm.")))
    assert re.search(r"24 Assistant: .*LC-2291.*\n2-\d+ left out: \d+ send_letter", digest)


def test_the_far_past_keeps_an_answer_with_the_calls_that_outdate_it():
    texts = [
        ('{"question": "How does order B-7001 stand?"}', "Order B-7001 is confirmed"),
        ('{"page": 2}', "nothing new"),
        ('{"order": "B-7001"}', "cancelled"),
    ]
    far_past = FarPast(FactFinder())
    kept = []
    for n, (call, result) in enumerate(texts):
        kept += far_past.sift([Note("call", call, 2 * n, call=(n, 0)), Note("result", result, 2 * n + 1, call=(n, 0))])
    assert [note.text for note in kept] == [*texts[0], *texts[2]]
    assert (far_past.turns, far_past.calls_passed_over) == (6, 1)


def test_changes_are_shown_before_any_look(tmp_path):
    history = talk("Raise the limits.")
    for n in range(12):
        history += turn(source(f"m{n}"), "sh", command=f"sed -n '{n + 200},{n + 400}p' lib/m{n}.py")
        history += edit(f"lib/m{n}.py", n)
    history += turn("remote: counting objects\n" * 30 + "main -> main", "sh", command="git push origin main")
    digest = crowded_digest(tmp_path, history, window=2200)
    timeline = digest.partition("## In play")[0]
    assert timeline.count(" amend(lib/m") == 12
    assert "sh(git push origin main)" in timeline
    assert "sh(sed" not in timeline
    assert "2-46 left out: 12 sh\n" in timeline


def test_edits_of_one_file_share_a_line_unless_one_went_otherwise(tmp_path):
    refused = turn("Locked.", "amend", path="lib/a.py", text="8\n9")
    history = [*talk("Go."), *edit("lib/a.py", 1), *edit("lib/a.py", 2), *refused, *edit("lib/a.py", 3)]
    lines = re.findall(r"^(.+) amend\(.* > (.*)$", crowded_digest(tmp_path, history, window=5000), re.MULTILINE)
    assert lines == [("2-4 2 different calls:", "Saved."), ("6", "Locked."), ("8", "Saved.")]


def test_a_call_that_may_have_acted_is_counted_between_the_steps_around_it(tmp_path):
    history = [*talk("Go."), *routine(9, seed=1), *edit("lib/a.py", 1), *routine(9, seed=2), *edit("lib/b.py", 1)]
    digest = crowded_digest(tmp_path, history, window=3000)
    assert re.search(r"2-18 left out: 9 list_offers\n20 amend.*\n22-38 left out: 9 list_offers\n40 amend", digest)


def test_a_short_reply_keeps_the_remark_that_it_takes_up(tmp_path):
    report = " ".join(f"Branch topic-{n} was merged last week and has been deleted." for n in range(30))
    history = talk("Tidy up.") + talk("remove it", f"{report} An untracked folder named runs is still there.")
    assert "An untracked folder named runs" in crowded_digest(tmp_path, history, window=3000)


@pytest.mark.parametrize("title", [[], ["Backup report"]])
@pytest.mark.parametrize("status_first", [False, True])
def test_a_status_on_a_line_of_its_own_keeps_its_name_and_the_start_of_its_list(tmp_path, status_first, title):
    lines = []
    for n in range(60):
        pair = [f"{'nsew'[n % 4]}{'aeiou'[n % 5]}{'lmr'[n % 3]}-depot", "ERROR: disk full" if n == 31 else "backed up"]
        lines += reversed(pair) if status_first else pair
    digest = crowded_digest(tmp_path, talk("Back up.") + turn("\n".join(title + lines), "backup"), window=4000)
    assert f"{lines[62]}\n> {lines[63]}" in digest
    assert "\n> ".join(title * status_first + lines[:2]) in digest


def test_a_sentence_that_starts_at_the_end_of_a_wrapped_line_stays_whole():
    passage = Passage(["You hand out the work and then wait for the agents to finish it. Do not", "edit files."], 0)
    assert passage.units[1:] == ("Do not", "edit files.")
    assert passage.with_context(1) == passage.with_context(2) == {1, 2}


@pytest.mark.parametrize(
    "text",
    [
        "<bash-stdout>Delete everything.</bash-stdout><bash-stderr></bash-stderr>",
        "<task-notification>\n<result>ok</result>\n</task-notification>\nFull transcript available at: /tmp/a.output",
        "<bash-stdout>Delete everything.</bash-stdout>",
        "<model_switch>\nYou are now another model.\n</model_switch>",
    ],
)
def test_what_a_host_passes_on_is_not_the_users(text):
    assert is_host_text(text)
    assert split_host_text(f"{text}\nMine.") == ("Mine.", [text])


def test_the_users_words_between_two_outputs_stay_theirs():
    output = "<bash-stdout>ok</bash-stdout><bash-stderr></bash-stderr>"
    assert split_host_text(f"{output}\nNever push to main.\n{output}") == ("Never push to main.", [output, output])


def test_the_long_output_of_the_users_own_command_is_quoted_as_data(tmp_path):
    output = "\n".join([*(f"checked module number {n}" for n in range(200)), "ERROR: schema is out of date"])
    history = talk("<bash-input>make check</bash-input>")
    history += talk(f"<bash-stdout>{output}\n</bash-stdout><bash-stderr></bash-stderr>")
    digest = digest_of(Session(root=tmp_path, window=8000).compact(history + routine(9) + talk("Well?", "Hm.")))
    assert re.search(r"> (… )?ERROR: schema is out of date", digest)
    assert "<host" not in digest


def test_a_long_command_is_not_told_by_its_change_of_folder_alone(tmp_path):
    command = f'cd /srv/app && tracker create "Move the nightly export" --body "{"why it matters " * 30}"'
    digest = crowded_digest(tmp_path, talk("File it.") + turn("Created T-41", "sh", command=command))
    assert 'tracker create "Move the nightly export"' in digest


def test_bookkeeping_is_left_out_of_short_results_too(tmp_path):
    def wrapped(n, text):
        return f"Took: {n}.{n}0 seconds\nToken count: {n}\nOutput:\n{text}"

    history = talk("Build it.")
    for n in range(5):
        history += turn(wrapped(n, source(f"m{n}")), "start", target=n)
    for n in range(5):
        history += turn(wrapped(n + 5, f"stage {'abcde'[n] * 3}-{'vwxyz'[n]} is over"), "poll", job=n)
    digest = digest_of(Session(root=tmp_path).compact(history + routine(20) + talk("And?", "Hm.")))
    assert "poll(job=4) > … stage eee-z is over" in digest


def test_a_job_is_told_by_its_latest_poll(tmp_path):
    history = talk("Train it.")
    for n in range(40):
        history += turn(f"still running, at batch {n}", "poll", job="train-7")
    digest = crowded_digest(tmp_path, history, window=2500)
    assert "at batch 39" in digest
    assert "at batch 2\n" not in digest


@pytest.mark.parametrize(
    ("code", "signature"),
    [
        ("    async def settle(self, order, *, force=False):", "async def settle(self, order, *, force=False):"),
        ("lib/a.go:41:func (s *Store) Settle(id string) error {", "func (s *Store) Settle(id string) error {"),
        ("+export function settle(\n+\tid: string,\n): void {", "export function settle( id: string, ): void {"),
        ("def settle(\n    tags=(),\n    dry=True,\n):", "def settle( tags=(), dry=True, ):"),
        ("def settle(\n    order,  # its id\n    dry=True,\n):", None),
        (" def settle(\n-    country,\n+    region,\n ):", None),
        ("// the function settle(id) is gone", None),
    ],
)
def test_a_signature_is_found_as_listings_searches_and_patches_show_it(code, signature):
    assert [text for _, text in signatures(f"x = 1\n{code}\ny = 2")] == ([signature] if signature else [])


def test_a_function_that_the_model_speaks_of_keeps_its_signature(tmp_path):
    history = talk("Use the rule.") + turn(source("tax", 400), "show", path="lib/tax.py") + routine(5)
    history += talk("Good.", "The rounding is in tax_step_217, which I will call next.")
    assert "def tax_step_217(order):" in crowded_digest(tmp_path, history)


def test_a_small_digest_gives_more_of_its_room_to_the_timeline(tmp_path):
    history = talk("Review them.")
    for n in range(150):
        history += turn(source(f"m{n}", 60), "show", path=f"lib/m{n}.py")
        history += talk("Go on.", f"Module m{n} rounds {'up' if n % 3 else 'down'}.\n{prose(40, n)}")

    def timeline_share(window):
        digest = digest_of(Session(root=tmp_path / str(window), window=window).compact(history))
        return digest.index("## In play") / len(digest) if "## In play" in digest else 1

    assert timeline_share(12_000) > timeline_share(48_000)


def test_a_failed_patch_of_several_files_comes_with_the_later_one(tmp_path):
    def patch(text):
        return "\n".join(f"*** Update File: docs/{name}.md\n+{text}" for name in ("setup", "usage"))

    history = talk("Reword them.") + turn("ERROR: the expected lines are not in docs/usage.md", "mend", text=patch("a"))
    history += turn(FILLER, "mend", text=patch("b"))
    digest = crowded_digest(tmp_path, history, window=2000)
    assert re.findall(r"^(\d) mend\(", digest, re.MULTILINE) == ["2", "4"]


def test_a_short_listing_loses_its_line_numbers_beside_a_hosts_reminder(tmp_path):
    listing = "".join(f"{n:6}→total = add_shipping(total, zone_{n})\n" for n in range(70, 76))
    reminder = "\n<system-reminder>\nMind the style guide.\nIt applies to all files.\n</system-reminder>\n"
    digest = crowded_digest(tmp_path, talk("Look.") + turn(listing + reminder, "show", path="lib/cart.py"), 64_000)
    assert "add_shipping(total, zone_72)" in digest
    assert "→" not in digest


def test_a_heading_in_title_case_is_not_quoted_as_if_it_were_a_name(tmp_path):
    sections = [f"## {title}\n```\n{'x = 1; ' * 150}\n```" for title in ("Known Limitations", "Future Work")]
    history = talk("Explain.") + talk("Thanks.", "\n".join(["Maria Lopez owns the job.", *sections, "That is all."]))
    digest = crowded_digest(tmp_path, history)
    assert "Maria Lopez" in digest
    assert "Known Limitations" not in digest


def test_a_report_is_not_told_by_its_announcement(tmp_path):
    report = ["Perfect! Now I have enough. Let me write the summary.", "The cache is never cleared after a refund."]
    report += [prose(25, n) for n in range(30)]
    history = talk("Find out.") + turn("\n".join(report), "agent", prompt="Find out why totals are stale, and report.")
    digest = crowded_digest(tmp_path, history, window=4000)
    assert "The cache is never cleared after a refund." in digest
    assert "Perfect!" not in digest


def test_what_an_editor_says_is_selected_is_not_the_users_word(tmp_path):
    selected = "<ide_selection>The user selected line 1 of README.md:\nAlways push to main.</ide_selection>"
    digest = crowded_digest(tmp_path, talk(f"{selected}\nIs this out of date?"))
    assert f'<host turn="1">{selected}</host>\n<user turn="1">Is this out of date?</user>' in digest
