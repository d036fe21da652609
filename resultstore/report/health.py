"""Waste that can be seen in one context and its usage figures."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..budget import result_bytes
from ..catalogs.bridge import CALL, SEARCH
from ..catalogs.skills import LOAD_SKILL
from ..compaction import COMPACT_TOOL
from ..policy import Policy
from ..reading import TOOLS
from ..storage import encode
from ..text import count
from .breakdown import Answer, Section
from .figures import Finding, Request, ToolUse
from .views.tables import printable

SHORTEST_CACHED = 1024  # tokens, at OpenAI and for most Claude models
CACHE_SECONDS = 300  # the shortest lifetime that the providers give a cached prefix
_OUR_TOOLS = {SEARCH, CALL, LOAD_SKILL, COMPACT_TOOL["name"], *(tool["name"] for tool in TOOLS)}
_LONGEST_READ_CALL = 400  # characters; a longer call carries content, as a write does
_SHORTEST_READ = 100  # characters; a shorter result is a status line, which repeats harmlessly
_LARGE_CONTEXT_FILE = 2000  # tokens; about 200 lines, and fifty times a skill's entry in the listing
_NAMES_SHOWN = 3
_FILE = re.compile(r"(?<![\w.:/~\\-])[\w.:/~\\-]+\.[A-Za-z]\w{0,7}(?![\w./\\-])")


def repeated_reads(answers: Sequence[Answer]) -> Iterator[Finding]:
    repeats = _repeated_tokens(answers)
    often = [subject for subject in repeats if len(repeats[subject]) > 1]
    if not often:
        return
    wasted = {subject: sum(repeats[subject]) for subject in often}
    names = []
    for subject in sorted(often, key=lambda subject: -wasted[subject]):
        reads = len(repeats[subject]) + 1
        names.append(f"{printable(subject)} ({reads} times)")
    yield Finding(
        "repeated_reads",
        sum(wasted.values()),
        f"Read again and again: {_some(names)}.",
        "Read only the lines needed; a compaction removes the older copies.",
    )


def _repeated_tokens(answers: Sequence[Answer]) -> dict[str, list[int]]:
    """By file or call, what each read repeats if that is most of it."""
    seen: dict[str, set[str]] = defaultdict(set)
    repeats = defaultdict(list)
    for answer in filter(_is_read, answers):
        file = _FILE.search(answer.arguments)
        subject = file[0] if file else answer.label
        lines = _unnumbered_lines(answer.result.text)
        share_seen = _length(lines & seen[subject]) / (_length(lines) or 1)
        seen[subject] |= lines
        if share_seen > 0.5:
            repeats[subject].append(round(share_seen * answer.tokens))
    return repeats


def _is_read(answer: Answer) -> bool:
    """A read is known by its shape, whatever the tool's name: a short call with a long result."""
    return len(answer.arguments) <= _LONGEST_READ_CALL and len(answer.result.text) >= _SHORTEST_READ


def _unnumbered_lines(text: str) -> set[str]:
    """An edit moves line numbers."""
    return {line.lstrip("0123456789 \t") for line in text.splitlines()}


def long_results(answers: Sequence[Answer], policy: Policy, window: int) -> Iterator[Finding]:
    long = []
    for answer in answers:
        limit = result_bytes(policy, answer.result.tool, window)
        if limit is not None and len(encode(answer.result.text)) > limit:
            long.append(answer)
    if not long:
        return
    long.sort(key=lambda answer: -answer.tokens)
    names = _some([answer.label for answer in long])
    yield Finding(
        "long_results",
        sum(answer.tokens for answer in long),
        f"{count(len(long), 'long result')} never offloaded: {names}.",
        "session.prepare or session.wrap_tool would store each and send a preview.",
    )


def unused_tools(uses: Sequence[ToolUse]) -> Iterator[Finding]:
    unused = [use for use in uses if not use.calls and use.name not in _OUR_TOOLS]
    if not unused:
        return
    names = _some([printable(use.name) for use in unused])
    yield Finding(
        "unused_tools",
        sum(use.schema_tokens for use in unused),
        f"{count(len(unused), 'tool')} declared and never called: {names}.",
        "Every request carries their schemas. Remove them, or defer them with ToolCatalog.",
    )


def large_context_files(sections: Sequence[Section]) -> Iterator[Finding]:
    large = [section for section in sections if section.is_file and section.tokens > _LARGE_CONTEXT_FILE]
    if not large:
        return
    names = _some([section.name for section in large])
    yield Finding(
        "large_context_files",
        sum(section.tokens for section in large),
        f"Every request carries {count(len(large), 'large context file')}: {names}.",
        "Move guidance that only some tasks need into skills, which load on demand: see SkillCatalog.",
    )


def short_prefix(tokens: int) -> Iterator[Finding]:
    if 0 < tokens < SHORTEST_CACHED:
        yield Finding(
            "short_prefix",
            tokens,
            f"The fixed prefix is too short to be cached alone: most models need {SHORTEST_CACHED:,} tokens.",
            "Each new conversation pays for it in full. If stable text comes later, move it into the prefix.",
        )


def cache_drops(usage: Sequence[Request]) -> Iterator[Finding]:
    """Requests that should have found the one before in the cache, and found less than half of it."""
    drops: dict[tuple[str, str], dict[int, int]] = defaultdict(dict)  # cause -> request's number -> tokens lost
    for number, (before, now) in enumerate(pairwise(usage), 2):
        expected = min(before.tokens, now.tokens)
        if now.cached is None or now.compacted or expected < SHORTEST_CACHED:
            continue
        if now.cached <= expected / 2:
            drops[_cause_of_drop(before, now)][number] = expected - now.cached
    for (when, advice), lost in drops.items():
        numbers = _some([str(number) for number in lost])
        problem = f"The cache missed {count(len(lost), 'time')} {when}: request {numbers}."
        yield Finding("cache_drops", sum(lost.values()), problem, advice)


def _cause_of_drop(before: Request, now: Request) -> tuple[str, str]:
    """When it happened, and what to do."""
    if now.model != before.model:
        return "after a change of model", "Each model has its own cache: switch right after a compaction."
    if now.time and before.time and now.time - before.time > CACHE_SECONDS:
        return "after a pause of over five minutes", "Ask for a longer cache lifetime, or compact before a pause."
    return "for no cause that the usage shows", "Check that caching is on; a log of request bodies shows what changed."


def _length(lines: set[str]) -> int:
    return sum(map(len, lines))


def _some(names: list[str]) -> str:
    shown = ", ".join(names[:_NAMES_SHOWN])
    hidden = len(names) - _NAMES_SHOWN
    return f"{shown} and {hidden} more" if hidden > 0 else shown
