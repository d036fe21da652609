"""What the digest makes of a shell's calls: exit codes, here-documents, logs, and a terminal's screen."""

import pytest

from tests.support.conversations import prose
from tests.support.digests import FILLER, crowded_digest, talk, turn


def run(command, code, output=""):
    header = f"Wall time: {len(command) * 0.37:.2f} seconds\nChunk: {len(command)}\nProcess exited with code {code}"
    return turn(f"{header}\nOutput:\n{output}", "shell", command=command)


@pytest.mark.parametrize("codes", [[0, 1, 0, 1], [0] * 12 + [1, 2, 127, 124, 137], [1, 1, 1, 1]])
def test_an_exit_code_that_is_not_zero_stays(tmp_path, codes):
    history = talk("Run them.")
    for n, code in enumerate(codes):
        history += run(f"./job.sh {'x' * n}y", code, "Started")
    digest = crowded_digest(tmp_path, history)
    for code in set(codes) - {0}:
        assert f"exited with code {code}\n" in digest


def test_output_before_the_echo_is_not_given_to_the_command(tmp_path):
    history = talk("Go.") + turn("All 89 tests passed\nops@box:/app$ ./e2e.sh --all\n", keystrokes="./e2e.sh --all")
    assert "> All 89 tests passed\n> ops@box:/app$ ./e2e.sh --all" in crowded_digest(tmp_path, history)


def test_the_commands_after_a_here_document_stand_in_its_label(tmp_path):
    body = "".join(f"x{n} = compute(1, 2, 3)\n" for n in range(20))
    history = talk("Fix it.") + turn("", "shell", command=f"cat > t.py <<'EOF'\n{body}EOF\nrm -rf data && git push")
    assert "shell(cat > t.py <<'EOF' ⏎ … ⏎ rm -rf data && git push)" in crowded_digest(tmp_path, history)


def test_a_commit_message_in_a_here_document_stays_in_the_label(tmp_path):
    history = talk("Commit.") + turn("ok", "shell", command="git commit -m \"$(cat <<'EOF'\nRound totals\nEOF\n)\"")
    assert "Round totals" in crowded_digest(tmp_path, history)


@pytest.mark.parametrize(
    "command",
    ["tail -20 /tmp/test.log; head -3 src/app.py", "cat > src/app.py <<'EOF'\nimport x\nEOF\npytest -q src/app.py"],
)
def test_a_log_is_not_taken_for_the_source_file_that_its_command_names(tmp_path, command):
    log = [f"collecting module {name} from the source tree" for name in ("tax", "cart", "user", "mail", "shop") * 2]
    log += ["FAILED tests/test_a.py::test_quota - KeyError: 'month'", "1 failed, 88 passed"]
    digest = crowded_digest(tmp_path, talk("Fix it.") + turn("\n".join(log), "shell", command=command))
    timeline, _, in_play = digest.partition("## In play")
    assert "KeyError: 'month'" in timeline
    assert "collecting module" not in in_play


def test_a_terminals_echo_is_not_quoted_as_the_outcome(tmp_path):
    body = [f"    weights[{n}] = scale_by_region(weights, {n})  # the error of each region" for n in range(40)]
    command = "\n".join(["cat > fit.py << 'EOF'", *body, "EOF", "python fit.py"])
    screen = ["ops@box:/app$ cat > fit.py << 'EOF'", *(f"> {line}" for line in body), "> EOF"]
    screen += ["ops@box:/app$ python fit.py", FILLER, "Converged after 14 rounds", "ops@box:/app$"]
    digest = crowded_digest(tmp_path, talk("Fit it.") + turn("\n".join(screen), "terminal", keystrokes=command))
    assert "Converged after 14 rounds" in digest
    assert "> > " not in digest
    assert "$ cat" not in digest


def test_output_that_looks_like_an_echo_stays(tmp_path):
    command = "cat > new.txt << 'EOF'\nlimit is 40\nEOF\ndiff old.txt new.txt"
    history = talk("Compare.") + turn("1c1\n< limit is 30\n---\n> limit is 40", "shell", command=command)
    assert "> > limit is 40" in crowded_digest(tmp_path, history)


def test_the_gist_of_a_run_is_its_end_and_not_the_name_that_it_was_given(tmp_path):
    log = ["=== RUN   TestCart_Total", *(f"    cart.go:{n}: {prose(8, n)}" for n in range(30)), "ok  shop/cart  0.337s"]
    history = talk("Test it.") + turn("\n".join(log), "shell", command="go test -v -run TestCart_Total")
    assert "ok  shop/cart  0.337s" in crowded_digest(tmp_path, history, window=3000)
