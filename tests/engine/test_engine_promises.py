"""It fits, nothing is lost, the prefix holds and the user's words stay, whatever the history and the habits."""

import os
import random
import tempfile

import pytest

from resultstore.engine import transcript
from tests.support.agents import HABITS, Agent, Setting
from tests.support.providers import PROVIDERS

EXAMPLES = int(os.environ.get("RESULTSTORE_EXAMPLES", "12"))
STEADY_HABITS = ("write_back", "sdk_objects", "json_round_trip", "retry", "move_markers", "restart", "change_view")


def run(steps, **setting):
    with tempfile.TemporaryDirectory() as root:
        agent = Agent(Setting(root, **setting))
        for seed, habits in steps:
            agent.step(seed, habits)
        agent.check_nothing_is_lost()
        return agent.setting


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_mixed_habits(format, seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(transcript, "BLOCK", 2)  # so that even these short histories have shortcuts
    # Hypothesis draws on the constants of whatever source is loaded, so its examples vary even when derandomized.
    draw = random.Random(f"{format} {seed}")
    steps = [(draw.randint(0, 2**16), draw.sample(HABITS, draw.randint(0, 2))) for _ in range(draw.randint(12, 30))]
    run(
        steps,
        format=format,
        window=draw.choice((2000, 3000, 4000, 8000)),
        usage=draw.choice((False, True)),
        thinking=draw.choice((False, True)),
        always=draw.sample(STEADY_HABITS, draw.randint(0, 3)),
    )


@pytest.mark.parametrize("format", PROVIDERS)
@pytest.mark.parametrize("always", [(), ("write_back",), ("restart", "move_markers")])
def test_a_long_run_compacts_rarely(format, always):
    steps = [(seed, ()) for seed in range(40)]
    setting = run(steps, format=format, window=16_000, usage=True, thinking=True, always=always)
    assert 2 <= setting.count("compacted") <= 20
