"""Says in a few hundred tokens what any number of tools are about, so that the model knows when to search."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from .words import stems, words

_MAX_BYTES = 1400  # about 400 tokens, paid in every request
_MAX_LABEL = 40  # characters; anything longer is a hash, not a word
_GENERIC_WORDS = """
add api apply call check create data delete detail edit execute fetch find generate get info list load make manage mcp
new open query read remove retrieve run save search server set show tool update write
"""


def describe_groups(names: Collection[str]) -> str:
    """The names themselves if they fit; else the servers and words that cover most of them, with counts."""
    listing = ", ".join(sorted(names))
    if _size(listing) <= _MAX_BYTES:
        return listing
    labels: list[str] = []
    left = set(names)
    for label, members in _widest_first(_groups(names)):
        entry = f"{label} ({len(members)})" if len(members) > 1 else label
        if _size(", ".join([*labels, entry])) > _MAX_BYTES:
            break
        labels.append(entry)
        left -= members
    if left:
        labels.append(f"and {len(left)} other tools")
    return ", ".join(labels)


def _widest_first(groups: dict[str, set[str]]) -> Iterator[tuple[str, set[str]]]:
    """Each time, the group with the most tools that no earlier one has."""
    uncovered = groups
    while uncovered:
        widest = max(uncovered, key=lambda label: len(uncovered[label]))
        covered = groups[widest]
        yield widest, covered
        rests = {label: members - covered for label, members in uncovered.items()}
        uncovered = {label: members for label, members in rests.items() if members}


def _groups(names: Collection[str]) -> dict[str, set[str]]:
    """Each tool belongs to its `server__` prefix and to every telling word of its name."""
    generic = set(stems(_GENERIC_WORDS.split()))
    spellings: dict[str, str] = {}
    groups: dict[str, set[str]] = defaultdict(set)
    for name in sorted(names):
        server, _, rest = name.removeprefix("mcp__").rpartition("__")
        if server:
            groups[server[:_MAX_LABEL]].add(name)
        parts = words(rest)
        for word, stem in zip(parts, stems(parts), strict=True):
            if stem not in generic and 1 < len(word) <= _MAX_LABEL:
                label = spellings.setdefault(stem, word)
                groups[label].add(name)
    return groups


def _size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))
