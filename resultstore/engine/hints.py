"""Where stubs and digests name our tools, and what they say to a model that has none of them."""

import re

from ..digest.frame import CLOSE, digest_id
from ..offloading import stub_handle
from ..reading.tools import READ, SEARCH

DIGEST_HINT = re.compile(rf"It is stored: find it with {SEARCH}.*(?=\n{CLOSE}\Z)")
"""The last sentence of a digest."""
STUB_HINT = re.compile(rf" For more: {READ}\((.*)\)$", re.MULTILINE)
SHORT_STUB_HINT = f", see {READ}"


def is_short_stub(stub: str) -> bool:
    return SHORT_STUB_HINT in stub.partition("\n")[0]


def without_hints(text: str, compaction: str = "") -> str:
    """A `Reword`. A model that is told to call a tool which it lacks may pretend that it has."""
    if digest_id(text):
        return DIGEST_HINT.sub("It is stored, but none of your tools reads it back.", text)
    if not stub_handle(text):
        return text
    if is_short_stub(text):
        return text.replace(SHORT_STUB_HINT, "", 1)
    return STUB_HINT.sub("", text, count=1)
