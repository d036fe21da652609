import itertools
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resultstore.catalogs import ToolCatalog
from resultstore.catalogs.groups import describe_groups

NESTED = {"properties": {"order": {"items": {"properties": {"size": {"enum": ["espresso"]}}}}}}
CATALOG = ToolCatalog(
    [
        {"name": "parseHTMLTable", "description": "Rows from a page."},
        {"name": "send_invoice", "description": "Bill a customer."},
        {"name": "tickets", "description": "查询火车票余票信息"},
        {"name": "recipes", "description": "根据人数推荐菜谱"},
        {"name": "brew", "parameters": NESTED},
        {"name": "search", "description": "Look on the web."},
        {"name": "alarm", "parameters": {"properties": {"time": {}}}},
        {"name": "the"},
    ]
)


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("html", "parseHTMLTable"),
        ("billing customers", "send_invoice"),
        ("invoise", "send_invoice"),
        ("明天的火车票", "tickets"),
        ("菜", "recipes"),
        ("an espresso", "brew"),
        ("wake me at 6:30", "alarm"),
        ("the", "the"),
        ("search for a customer's invoice to send", "send_invoice"),
        ("bill a customer with `parseHTMLTable`", "parseHTMLTable"),
        ("lorem " * 10_000 + "espresso", "brew"),
    ],
    ids=lambda text: text[:20],
)
def test_the_best_match(query, best):
    assert CATALOG.search(query, limit=1) == [best]


def test_names_alone_give_only_those():
    assert CATALOG.search("send_invoice, parseHTMLTable") == ["send_invoice", "parseHTMLTable"]


def test_no_match_gives_nothing():
    assert CATALOG.search("zzzz") == CATALOG.search("") == ToolCatalog([]).search("anything") == []


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.text(st.characters(), min_size=1), unique=True, max_size=8))
def test_any_name_finds_its_tool(names):
    catalog = ToolCatalog([{"name": name, "description": " ".join(names)} for name in names], mode="always")
    assert [catalog.search(name)[0] for name in names] == names


def test_groups_are_named_and_bounded():
    servers = ["".join(letters) + "hub" for letters in itertools.product(string.ascii_lowercase, repeat=2)]
    names = [f"{server}__get" for server in servers] + [f"get_invoice_{i}" for i in range(30)]
    names += [f"mcp__jira__list_{i}" for i in range(40)]
    text = describe_groups(names)
    assert text.startswith("jira (40), invoice (30), aahub")
    assert text.endswith("other tools")
    assert len(text) < 1500
    assert describe_groups(names[::-1]) == text
