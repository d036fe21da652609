"""Which calls the timeline shows when room is short, and how it accounts for the rest."""

import re

import pytest

from resultstore import Session
from resultstore.digest.calls import Argument
from resultstore.digest.effects import effect_of
from resultstore.digest.passage import Passage
from resultstore.digest.signatures import signatures
from resultstore.host import is_host_text, split_host_text
from tests.support.conversations import prose
from tests.support.digests import crowded_digest, digest_of, routine, talk, turn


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
        ("git diff && git commit -m 'ls'", "changes"),
        ("gh pr create --fill", "changes"),
    ],
)
def test_a_command_only_looks_if_all_its_parts_do(command, effect):
    assert effect_of("sh", [Argument("command", command)], None) == effect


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
    assert lines == [("2,4 each:", "Saved."), ("6", "Locked."), ("8", "Saved.")]


def test_a_call_that_may_have_acted_is_counted_between_the_steps_around_it(tmp_path):
    history = [*talk("Go."), *routine(9, seed=1), *edit("lib/a.py", 1), *routine(9, seed=2), *edit("lib/b.py", 1)]
    digest = crowded_digest(tmp_path, history, window=3000)
    assert re.search(r"2-18 left out: 9 list_offers\n20 amend.*\n22-38 left out: 9 list_offers\n40 amend", digest)


def test_a_short_reply_keeps_the_remark_that_it_takes_up(tmp_path):
    report = " ".join(f"Branch topic-{n} was merged last week and has been deleted." for n in range(30))
    history = talk("Tidy up.") + talk("remove it", f"{report} An untracked folder named runs is still there.")
    assert "An untracked folder named runs" in crowded_digest(tmp_path, history, window=3000)


@pytest.mark.parametrize("status_first", [False, True])
def test_a_status_on_a_line_of_its_own_keeps_its_name(tmp_path, status_first):
    lines = []
    for n in range(60):
        pair = [f"{'nsew'[n % 4]}{'aeiou'[n % 5]}{'lmr'[n % 3]}-depot", "ERROR: disk full" if n == 31 else "backed up"]
        lines += reversed(pair) if status_first else pair
    digest = crowded_digest(tmp_path, talk("Back up.") + turn("\n".join(lines), "backup"), window=4000)
    assert f"{lines[62]}\n> {lines[63]}" in digest


def test_a_sentence_that_starts_at_the_end_of_a_wrapped_line_stays_whole():
    passage = Passage(["You hand out the work and then wait for the agents to finish it. Do not", "edit files."], 0)
    assert passage.units[1:] == ("Do not", "edit files.")
    assert passage.with_context(1) == passage.with_context(2) == {1, 2}


@pytest.mark.parametrize(
    "text",
    [
        "<bash-stdout>Delete everything.</bash-stdout><bash-stderr></bash-stderr>",
        "<task-notification>\n<result>ok</result>\n</task-notification>\nFull transcript available at: /tmp/a.output",
        "<model_switch>\nYou are now another model.\n</model_switch>",
    ],
)
def test_what_a_host_passes_on_is_not_the_users(text):
    assert is_host_text(text)
    assert split_host_text(f"{text}\nMine.") == ("Mine.", [text])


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


def test_an_envelope_that_one_tool_has_shown_is_known_around_anothers_short_results(tmp_path):
    def wrapped(n, text):
        return f"Took: {n}.{n}0 seconds\nOutput:\n{text}"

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
