"""docs/reference.md and the package agree on the public names."""

import ast
import importlib
import inspect
import re
from pathlib import Path

import msgspec
import pytest

import resultstore
from resultstore import Policy, Session, SkillCatalog, ToolCatalog, storage
from resultstore.cli import app

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "resultstore"
ANY_EVENT = re.compile(r'(?:\.info|\.warn|\breport)\(\s*"([a-z_]+)",')


def section(heading, page="reference.md"):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", text, re.MULTILINE | re.DOTALL)[1]


def entries(heading, page="reference.md"):
    """The code in the first column of a section's tables."""
    first_cells = re.findall(r"^\| (`.*?) \|", section(heading, page), re.MULTILINE)
    return [code for cell in first_cells for code in re.findall("`(.*?)`", cell)]


def names(heading):
    return {entry.partition("(")[0] for entry in entries(heading)}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_the_packages_names():
    assert names("Reference") | names("Errors") == set(resultstore.__all__)


def test_the_arguments_of_a_session_and_the_fields_of_a_policy():
    assert entries("Session") == list(inspect.signature(Session).parameters)
    assert names("Policy") == {field.name for field in msgspec.structs.fields(Policy)}


def test_the_members_of_each_class():
    async_forms = set(re.findall(r"`(a\w+)`", section("Session members").partition("|")[0]))
    assert names("Session members") | async_forms == public(Session())
    assert names("ToolCatalog") == public(ToolCatalog)
    assert names("SkillCatalog") == public(SkillCatalog)


@pytest.mark.parametrize(
    ("heading", "owner"),
    [("Session members", Session), ("ToolCatalog", ToolCatalog), ("SkillCatalog", SkillCatalog), ("Storage", storage)],
)
def test_signatures_and_defaults(heading, owner):
    for entry in entries(heading):
        if "(" in entry:
            [documented] = ast.parse(f"def {entry}: ...").body
            real = inspect.signature(getattr(owner, documented.name))
            assert ast.unparse(documented.args) == as_documented(real), entry


def as_documented(signature):
    """With no `self`, types or mark for positional-only parameters."""
    parameters = [each.replace(annotation=each.empty) for each in signature.parameters.values() if each.name != "self"]
    return str(inspect.Signature(parameters))[1:-1].replace(", /", "")


def test_the_integrations():
    found = set()
    for path in (PACKAGE / "integrations").glob("*.py"):
        classes = re.findall(r"^class (ResultStore\w+)", path.read_text("utf-8"), re.MULTILINE)
        found |= {f"{path.stem}.{name}" for name in classes}
    assert names("Integrations") == found
    for entry in found:
        module, name = entry.split(".")
        assert hasattr(getattr(importlib.import_module(f"resultstore.integrations.{module}"), name), "session")


def test_the_kinds_of_event():
    emitted = {kind for path in PACKAGE.rglob("*.py") for kind in ANY_EVENT.findall(path.read_text("utf-8"))}
    assert names("Events") == emitted


def test_the_commands():
    documented = {entry.split()[0] for entry in entries("The command", "command.md")}
    assert documented == {command.callback.__name__ for command in app.registered_commands}
