"""Records of format 1 find a message by its fingerprint and edit it by part index, so neither may change."""

import json
from pathlib import Path

import pytest

from resultstore.formats import edited, fingerprint, read_message
from tests.formats.released import MESSAGES, reading_of

RELEASED = json.loads(Path(__file__).with_name("released.json").read_text())


@pytest.mark.parametrize("kind", MESSAGES)
def test_a_message_reads_as_it_did_in_the_first_release(kind):
    assert reading_of(MESSAGES[kind], read_message, fingerprint, edited) == RELEASED[kind]
