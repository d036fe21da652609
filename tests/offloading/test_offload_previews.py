import argparse
import inspect
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resultstore import Session
from resultstore.offloading import stub_handle
from resultstore.offloading.previews import preview
from resultstore.reading import Reader
from resultstore.storage import Store, encode

PASSING = "".join(f"tests/test_error.py::test_fail_{n} PASSED\n" for n in range(1000))
RECORDS = [{"id": n, "name": f"名前 {n}", "tags": ["a", "b"]} for n in range(3000)]
EVENTS = "".join(f'{{"n": {n}}}\n{{"result": "success", "error": null}}\n' for n in range(3000))
PAGE = "".join(f"<h2>Part {n}</h2>\n<p>Fish &amp; <b>chips</b> {'and peas ' * 300}</p>\n" for n in range(30))
STEPS = ("\tstep()" + " // of the order" * 6 + "\n") * 18
HANDLERS = "".join(f"func (s *Shop) Handle{n}(order Order) error {{\n{STEPS}}}\n" for n in range(40))
FEW = "".join(f"func (s *Shop) Handle{n}(order Order) error {{\n{STEPS * 8}}}\n" for n in range(5))
METHODS = "".join(f"\tprivate async load{n}(id: string): Promise<void> {{\n{STEPS}\t}}\n" for n in range(40))


def numbered(text, form, first=1):
    return "".join(form.format(n) + line for n, line in enumerate(text.splitlines(keepends=True), first))


# The result, and what its stub must show.
KINDS = {
    "log": (f"{PASSING}test_a FAILED\n{PASSING}1 failed in 3s\n", ["log", "1001: test_a FAILED", "1 failed in 3s"]),
    "json": (json.dumps({"ok": True, "all rows": RECORDS}), ['"ok":true', '"name":"名前 0"', "3,000 items"]),
    "json with a BOM": ("\ufeff" + json.dumps(RECORDS, indent=2), ["JSON array of 3,000"]),
    "json by id": (json.dumps({f"u{r['id']}": r for r in RECORDS}), ['"u1":{"id":1', "3,000 keys"]),
    "log in json": (
        json.dumps({"out": f"{PASSING}test_a FAILED\n{PASSING}", "code": 1}),
        ["test_a FAILED", '"code":1'],
    ),
    "cut json": (json.dumps({"rows": RECORDS})[:-9] + " killed", ["parsed in part", '"rows":[{"id":0', "killed"]),
    "json lines": ("".join(json.dumps(r) + "\n" for r in RECORDS), ["JSON Lines", '"id": 2999']),
    "csv": ("\ufeffid,note\r\n" + '1,"a, b"\r\n' * 9000, ["9,000 rows of 2 columns", "\nid,note\n"]),
    "json lines test log": (EVENTS.replace('{"n": 40}', '{"n": 40, "error": "Wanted 2 calls"}'), ["Wanted 2 calls"]),
    "go test log": (EVENTS.replace('{"n": 40}', '{"Action":"fail","Test":"TestCart"}'), ["TestCart"]),
    "columns": (
        json.dumps({"data": [{"order": 1, "by": {"full name": "x"}}] * 3000}),
        ['"order", "by_full name"]', "sql="],
    ),
    "tsv": ("a\tb\tc\n" + "1\t2\t3\n" * 9000, ["TSV", "9,000 rows of 3 columns"]),
    "html": (f"<html><style>{'p{}' * 9000}</style>\n{PAGE}", ["\nPart 0\nFish & chips", "60: Part 29"]),
    "code": (inspect.getsource(argparse), ["code", "class ArgumentParser("]),
    "numbered code": (numbered(HANDLERS, "{:6}→"), ["lines, code", "\n41: func (s *Shop) Handle2(…", "Handle36(…"]),
    "code from an offset": (numbered(HANDLERS, "{:05}| ", first=901), ["41: 00941| func (s *Shop) Handle2(…"]),
    "few definitions": (
        numbered(FEW, "{}\t"),
        ["func (s *Shop) Handle2(order Order) error {"],
    ),
    "methods alone": (METHODS, ["lines, code", "private async load20(…"]),
    "numbered markdown": (
        numbered("Text.\n" * 900 + "\n## Refunds\nText.\n" * 3 + "Text.\n" * 9000, "{}. "),
        ["902: ## Refunds"],
    ),
    "diff after a header": ("Exit code: 0\nOutput:\n" + f"diff --git a/x b/x\n{HANDLERS}" * 2, ["lines, diff"]),
    "log that quotes code": (
        f"{PASSING}" + " FAIL  cart.test.ts\n     12| function total() {\n" * 3 + PASSING,
        ["lines, log", "FAIL  cart.test.ts"],
    ),
    "log among code": (
        f"{METHODS[:9000]}\nCREATE TABLE carts (\n"
        + "".join(f"{PASSING}cart.go:7: error: no {n} here\n" for n in "abcd")
        + PASSING,
        ["lines, log", "no a here", "no b here", "no c here", "no d here"],
    ),
    "code that names errors": (
        HANDLERS.replace("\tstep()", '\tlog("ERROR: none")'),
        ["lines, code", "Handle36(…"],
    ),
    "two failures beside headings": (
        "".join(f"\n## Step {n}\n{PASSING[:9000]}\n" for n in "abc") + f"FAIL: Error: one\nERROR: two\n{PASSING}",
        ["Error: one", "ERROR: two", "## Step b"],
    ),
    "stamped failures beside headings": (
        "".join(f"\n## Step {n}\n{PASSING[:9000]}\n" for n in "abc")
        + f"2027-01-04 10:00:01 | ERROR | db down\ntime=2027-01-04T10:00:02Z level=ERROR msg=no_lock\n{PASSING}",
        ["db down", "no_lock", "## Step b"],
    ),
    "comments between fences": (
        "".join(f"\n## Part {n}\n{'Words. ' * 300}\n```sh\nls\n\n# clear {n}\n\n# go {n}\n```\n" for n in range(40)),
        ["## Part 16", "## Part 24"],
    ),
    "c": (
        "".join(
            f"static int load{n}(struct cart *c)\n{{\n\tstruct item *i = c->first;\n{STEPS}}}\n" for n in range(40)
        ),
        ["lines, code", "static int load16(…"],
    ),
    "rust": (
        "".join(f"impl<T> Cart{n}<T> {{\n    pub(crate) fn add(&self) {{\n{STEPS * 8}}}\n}}\n" for n in range(5)),
        ["impl<T> Cart2<T> {", "pub(crate) fn add(&self) {"],
    ),
    "numbered diff": (
        numbered("".join(f"diff --git a/{n} b/{n}\n{HANDLERS}" for n in "xy"), "{:6}\t"),
        ["lines, diff", "802: diff --git"],
    ),
    "markdown": ("".join(f"\n\n## Part {n}\n\n{'Words. ' * 500}" for n in range(20)), ["43: ## Part 10"]),
    "diff": ("".join(f"diff --git a/{n} b/{n}\n" + "+new\n" * 3000 for n in "xyz") * 2, ["3002: diff --git a/y"]),
    "progress bar": ("".join(f"\r\x1b[32m{n}/9000\x1b[0m" for n in range(9001)), ["\n9000/9000\n"]),
    "one line": (
        "start " + "x" * 50_000 + " FAILED here " + "y" * 50_000 + " end",
        ["start x", "FAILED here", "y end"],
    ),
    "binary": (b"\x89PNG\r\n" + bytes(range(256)) * 300, ["binary", r"\x89PNG"]),
}


def check_stub(rig, result):
    """Sizes, line numbers and example arguments."""
    stub = rig.offload(result)
    blob = rig.store.open(stub_handle(stub))
    _, _, hint, *shown, _ = stub.split("\n")
    preview_bytes = len("\n".join(shown).encode())
    assert preview_bytes <= 2000 and len(stub.encode()) - preview_bytes - len(blob.path) < 600
    assert "…" in "".join(shown)
    lines = blob.read().decode(errors="replace").split("\n")
    if middle := re.search(r"except:\]\n(.*)\n\[… from line", stub, re.DOTALL):
        for number, text in (line.split(": ", 1) for line in middle[1].split("\n")):
            assert text.strip("…").split("…")[0] in re.sub(r"\x1b\[\d+m", "", lines[int(number) - 1])
    examples = re.findall(r'(lines|offset|pattern|json|sql)=(\d+|"(?:[^"\\]|\\.)*")', hint)
    assert examples
    for name, value in examples:
        answer = Reader(rig.store, 16_000).call("read_result", {"handle": blob.handle, name: json.loads(value)})
        assert not answer.startswith(("Error", "null")), answer
    return stub


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_shows_what_matters(rig, kind):
    result, expected = KINDS[kind]
    stub = check_stub(rig, result)
    assert [text for text in expected if text not in stub] == [], stub


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_is_shown_and_read_as_text_and_kept_as_it_came(tmp_path, encoding):
    log = f"\ufeff{PASSING}test_ü FAILED with key-123\r\n{PASSING}".encode(encoding)
    session = Session(root=tmp_path)
    stub = session.offload(log)
    assert "1001: test_ü FAILED" in stub and session.get(stub_handle(stub)) == log
    assert "1001: test_ü" in session.call_tool("read_result", {"handle": stub_handle(stub), "pattern": "FAILED"})
    assert "test_ü" in session.call_tool("search_history", {"query": "key-123"})

    redacting = Session(root=tmp_path, redact=lambda text: text.replace("key-123", "[key]"))
    assert "FAILED with [key]" in redacting.get(stub_handle(redacting.offload(log))).decode("utf-16")
    streamed = redacting.offload(chunk for chunk in [log[:2], *[log[2:]] * 30])
    assert "key-123" not in redacting.get(stub_handle(streamed)).decode("utf-16")


@pytest.mark.parametrize(
    "failure",
    [
        "--- FAIL: TestRoute (0.00s)",
        "thread 'main' panicked at src/lib.rs:8:9:",
        "error[E0308]: mismatched types",
        "src/net.c:41:9: error: 'sock' undeclared",
        "app.ts(3,1): error TS2304: Cannot find name",
        "  ● cart › totals",
        "npm ERR! code ELIFECYCLE",
        "not ok 7 - adds",
        "KeyError: 'k'",
        "E       assert 3 == 4",
        "java.lang.NullPointerException",
        "fatal: not a git repository",
        "12:00:01 ERROR the database is gone",
        "\x1b[31mFAILED\x1b[0m test_a",
    ],
)
def test_a_failure_is_found_among_noise(rig, failure):
    noise = "".join(f"12:00:{n} ERROR retry {n}\nGET /{n} error=null\n" for n in range(100)) + PASSING
    stub = check_stub(rig, f"{noise}{failure}\nthe detail\n{noise}")
    assert "\n1201: " + re.sub(r"\x1b\[\d+m", "", failure) in stub
    assert "\n1202: the detail" in stub


def test_failures_that_differ_only_in_a_number_all_show(rig):
    stub = rig.offload(PASSING.join(["", "test_1 FAILED\n", "test_2 FAILED\n", "test_3 FAILED\n", ""]))
    assert all(f"test_{n} FAILED" in stub for n in (1, 2, 3))


def test_a_small_stub_still_shows_the_failure_and_the_last_line(rig):
    stub = rig.offloader.stub(KINDS["log"][0], "t", room=450)
    assert "test_a FAILED" in stub and "1 failed in 3s" in stub


def test_a_failure_across_the_edge_of_a_chunk(rig):
    assert "FAILED test_a" in rig.offload("\n" * (2**20 - 2) + "FAILED test_a\n" + PASSING)


@pytest.mark.parametrize(
    "unit", ["[", '{"a":', "[[],", '["', '"\\', "<", "<a ", "<![", "<!--", "&#1", "\n", " ", "\r", "\0", "\x1b[", 'a,"']
)
@pytest.mark.parametrize("start", ["", "[", "<html>"])
def test_broken_and_deeply_nested_input(rig, start, unit):
    text = start + unit * (70_000 // len(unit))
    assert rig.original(rig.offload(text)) == text.encode()


@pytest.mark.parametrize("filler", ["<b>" * 20_000, f"<a{' b' * 130_000}>"], ids=["tags", "attributes"])
def test_only_so_much_markup_is_parsed(rig, filler):
    stub = rig.offload(f"<html><h1>Early</h1>{filler}<h1>Late</h1>")
    assert "HTML" in stub and "Early" in stub and "Late" not in stub


PIECES = [*'[]{}",:\n\r\t 1a😀\ud800\0', "<html>", "<h1>", "FAILED", "\ndef f():", "\n\n# a", "NaN", "\\u00", "x" * 900]
JSON = st.recursive(
    st.none() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("previews"), "s")


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join) | JSON.map(json.dumps), st.integers(0, 2000))
def test_any_preview_is_valid_and_within_its_room(store, text, room):
    blob, _ = store.put(encode(text), "text", "t")
    assert len(preview(blob, room).text.encode()) <= room


@pytest.mark.parametrize("empty", [{}, []])
def test_empty_values_under_long_keys_are_previewed_as_json(store, empty):
    document = json.dumps({"k" * 60 + str(number): empty for number in range(5)})
    blob, _ = store.put(encode(document), "text", "fetch")
    assert "…5 keys in all" in str(preview(blob, 260))


def test_a_log_that_is_searched_while_it_is_written_shows_its_failure(tmp_path):
    lines = [f"step {number} went well" for number in range(100_000)]
    lines[70_000] = "ERROR the disk is full"
    assert "70001: ERROR the disk is full" in Session(root=tmp_path).offload("\n".join(lines), "run")
