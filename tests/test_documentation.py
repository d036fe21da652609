"""Every Python block in the docs, and every example, is run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run(script, folder):
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, encoding="utf-8", timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def name(path):
    return path.name


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name)
def test_a_pages_blocks_run_from_top_to_bottom(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(BLOCK.findall(page.read_text("utf-8"))), "utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_a_pages_links_lead_to_files_and_headings(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in anchors(target), f"{file}#{heading}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize(
    "example", sorted(set((ROOT / "examples").glob("[!_]*.py")) - {ROOT / "examples/quickstart.py"}), ids=name
)
def test_an_example_runs(example, tmp_path):
    assert run(example, tmp_path)


def test_the_digest_in_the_docs_is_the_one_that_the_example_prints(tmp_path):
    digest = run(ROOT / "examples/digest.py", tmp_path)
    assert digest in (ROOT / "docs/compaction.md").read_text("utf-8")
    [excerpt] = re.findall(r"^```text\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert excerpt in digest


def test_the_quickstart_offloads_reads_back_compacts_and_recovers_a_fact(tmp_path):
    output = run(ROOT / "examples/quickstart.py", tmp_path)
    before, after = (
        int(n.replace(",", "")) for n in re.search(r"([\d,]+) tokens before, ([\d,]+) after", output).groups()
    )
    assert after < before / 2
    assert "<persisted-output>" in output
    assert "class ArgumentError" in output
    assert "split their input by hand" in output
    assert "yaml" not in output
    assert "2.0.9" in output.partition("== search_history")[2]
