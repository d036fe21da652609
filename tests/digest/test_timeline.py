"""Which calls the timeline shows when room is short, and how it accounts for the rest."""

import re

import pytest

from resultstore import Session
from resultstore.digest.calls import Argument
from resultstore.digest.effects import effect_of
from resultstore.digest.passage import Passage
from resultstore.host import is_host_text, split_host_text
from tests.support.digests import crowded_digest, digest_of, routine, talk, turn


def source(name, lines=40):
    return "\n".join(f"def {name}_step_{n}(order): return apply_rule_{name}_{n}(order)" for n in range(lines))


def edit(file, n):
    return turn("Saved.", "amend", path=file, old=f"limit = {n}", new=f"limit = {n + 1}\nretries = {n}")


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
    digest = crowded_digest(tmp_path, history, window=3000)
    timeline = digest.partition("## In play")[0]
    assert timeline.count(" amend(lib/m") == 12
    assert "sh(git push origin main)" in timeline
    assert "sh(sed" not in timeline
    assert "2-46 left out: 12 sh\n" in timeline


def test_edits_of_one_file_share_a_line_unless_one_went_otherwise(tmp_path):
    refused = turn("Locked.", "amend", path="lib/a.py", old="x = 1", new="x = 2\ny = 3")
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
    assert passage.units[1:] == ["Do not", "edit files."]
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
