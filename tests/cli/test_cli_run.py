import json
import os
import pty
import re
import shlex
import signal
import subprocess
import sys
import time

import pytest

from resultstore import Session

RUN = [sys.executable, "-m", "resultstore", "--session", "s", "run", "--"]
NUMBERS = "".join(f"{n}\n" for n in range(1, 30001))


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a process of its own, in a fresh directory."""

    def run(*arguments, status=0, input=b""):
        command = [sys.executable, "-m", "resultstore", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, cwd=tmp_path, input=input, timeout=60)
        assert done.returncode == status, done.stderr
        assert b"Traceback" not in done.stderr
        return done

    return run


def handle_in(output):
    return re.search(rb"r_[a-z0-9]+", output)[0].decode()


def test_small_output_is_passed_on_exactly_and_nothing_is_stored(cli, tmp_path):
    data = b"caf\xc3\xa9 \xff\xed\xa0\x80\x1b[1m\r\n\xe2\x82"
    done = cli("run", "sh", "-c", "cat; printf two >&2; printf three; exit 3", input=data, status=3)
    assert (done.stdout, done.stderr) == (data + b"twothree", b"")
    assert not (tmp_path / "default-root").exists()


def test_output_that_a_shell_tool_may_cut_is_printed_whole_and_stored_too(cli):
    data = NUMBERS.encode()[:20_000]
    done = cli("run", "sh", "-c", "cat; exit 1", input=data, status=1)
    assert done.stdout == data
    command = shlex.split(done.stderr.decode().partition("cut: resultstore ")[2])
    assert cli(*command, "--raw").stdout == data


def test_options_after_the_program_are_its_own_and_no_shell_reads_them(cli):
    assert cli("run", "printf", "%s|", "--root", "$HOME", "--", "*", "--help").stdout == b"--root|$HOME|--|*|--help|"


@pytest.mark.parametrize("original", ["é😀 line\n" * 200_000, b"caf\xe9\n" * 300_000], ids=["text", "bytes"])
def test_large_output_comes_back_exactly(cli, original):
    data = original.encode() if isinstance(original, str) else original
    stub = cli("--session", "s", "run", "--", "cat", input=data).stdout
    assert len(stub) < 3000 and stub.decode().startswith("<persisted-output>\n")
    assert cli("read", handle_in(stub), "--raw", "--session", "s").stdout == data
    assert Session("s").get(handle_in(stub)) == original


def test_the_hint_is_a_command_that_works_from_another_directory(cli, tmp_path):
    key = "it's $(touch made)"
    document = json.dumps({key: [{"id": n} for n in range(9000)]}).encode()
    stub = cli("run", "--root", "my store", "cat", input=document).stdout.decode()
    hint = re.search("For more: resultstore (.*)", stub)[1]
    assert "read_result" not in stub
    (elsewhere := tmp_path / "elsewhere").mkdir()
    line = f"{shlex.quote(sys.executable)} -m resultstore {hint}"
    assert "\n9000\n" in subprocess.check_output(line, shell=True, cwd=elsewhere, text=True)
    assert not list(elsewhere.iterdir())


def test_max_bytes(cli):
    assert cli("run", "--max-bytes", len(NUMBERS), "seq", 30000).stdout.decode() == NUMBERS
    assert b"see resultstore read r_" in cli("run", "--max-bytes", 10, "seq", 50).stdout


def test_exit_statuses(cli, tmp_path):
    cli("run", "sh", "-c", "kill -TERM $$", status=143)
    assert cli("run", "no-such-program", status=127).stderr == b"resultstore: no-such-program: command not found\n"
    assert b"Permission denied" in cli("run", tmp_path, status=126).stderr


def test_output_is_printed_whole_if_it_cannot_be_stored(cli, tmp_path):
    (tmp_path / "file").touch()
    done = cli("run", "--root", "file/store", "seq", 30000)
    assert done.stdout.decode() == NUMBERS
    assert b"stays inline" in done.stderr


def test_endless_output_is_stopped_and_its_start_kept():
    small_limit = "import msgspec, resultstore.cli as cli;"
    small_limit += "msgspec.structs.force_setattr(cli.running.POLICY, 'max_stored_bytes', 3_000_000); cli.main()"
    done = subprocess.run([sys.executable, "-c", small_limit, *RUN[3:], "yes"], capture_output=True, timeout=60)
    assert done.returncode == 1 and b"only the first 3,000,000 bytes" in done.stderr
    assert Session("s").get(handle_in(done.stdout)) == "y\n" * 1_500_000


def wait_for(path):
    deadline = time.monotonic() + 30
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_ctrl_c_reaches_the_program_once_and_loses_nothing(tmp_path):
    program = """
import pathlib, time
try:
    print("line\\n" * 30000, end="", flush=True); pathlib.Path("ready").touch(); time.sleep(30)
except KeyboardInterrupt:
    time.sleep(0.3); print("last words"); raise SystemExit(2)
"""
    keyboard, terminal = pty.openpty()
    process = subprocess.Popen(
        [*RUN, sys.executable, "-c", program],
        cwd=tmp_path,
        preexec_fn=lambda: (os.login_tty(terminal), signal.signal(signal.SIGINT, signal.SIG_DFL)),
    )
    wait_for(tmp_path / "ready")
    os.write(keyboard, b"\x03")
    shown = b""
    while b"</persisted-output>" not in shown:
        shown += os.read(keyboard, 4096)
    process.communicate(timeout=30)
    os.close(keyboard), os.close(terminal)
    assert process.returncode == 2
    assert Session("s").get(handle_in(shown)) == "line\n" * 30000 + "last words\n"


def test_a_signal_is_passed_on_though_a_grandchild_holds_the_pipe(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = "seq 30000; exec 3<&0; cat <&3 & touch ready; wait"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*RUN, "sh", "-c", script], cwd=tmp_path, **pipes) as process:
        wait_for(tmp_path / "ready")
        process.terminate()
        assert process.wait(30) == 143
        assert Session("s").get(handle_in(process.stdout.read())) == NUMBERS


@pytest.mark.parametrize("meanwhile", ["", "echo tick;"], ids=["quiet", "talkative"])
def test_a_background_child_is_not_waited_for_and_loses_no_output(cli, tmp_path, monkeypatch, meanwhile):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    child = f"for _ in $(seq 1500); do [ -e go ] && break; {meanwhile} sleep 0.02; done; echo late"
    done = cli("run", "sh", "-c", f"({child}) & echo started; exit 4", status=4)
    assert b"started" in done.stdout and b"late" not in done.stdout
    (log,) = tmp_path.glob("resultstore-*.log")
    assert str(log) in done.stderr.decode()
    (tmp_path / "go").touch()
    deadline = time.monotonic() + 30
    while not log.read_text().endswith("late\n"):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_program_gets_the_descriptors_that_the_shell_opened():
    line = f"{shlex.join(RUN)} cat <(echo a) /dev/fd/7 7< <(echo b)"
    assert subprocess.check_output(["bash", "-c", line]) == b"a\nb\n"
