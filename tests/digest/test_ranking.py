"""The ranker is worth having: with it, far more of what the agent goes on to use is in view than by chance."""

import random

from resultstore import Policy, Session
from resultstore.budget import Limits, Shares
from resultstore.digest import candidates
from resultstore.digest.ledger import Ledger
from resultstore.digest.writer import Brief, write_digest
from resultstore.history import Note, Summaries
from resultstore.tokens import Counter
from tests.support.conversations import prose
from tests.support.digests import digest_of, talk, turn


def work(rng):
    """An agent that keeps coming back to a few of the many files that it sees. Returns those, and its history."""
    syllables = ["ka", "lo", "mi", "ru", "ten", "sa", "vo", "ne", "pi"]
    files = sorted({f"src/{''.join(rng.choices(syllables, k=5))}.py" for _ in range(2500)})
    rng.shuffle(files)
    favourites, history = files[::90], talk("Work.")
    for start in range(0, len(files), 50):
        history += turn("\n".join(files[start : start + 50]), "list", page=start)
        script = "\n".join(["set -e", *(f"# pass {n}" for n in range(30)), *rng.sample(favourites, 4)])
        history += turn("ok", "batch", script=script)
    return favourites, history + talk("Next.", "Done.")


def test_the_ranking_beats_chance(tmp_path, monkeypatch):
    rng = random.Random(7)
    favourites, history = work(rng)

    def recall(root):
        digest = digest_of(Session(root=root, window=6000).prepare(history))
        return sum(file in digest for file in favourites) / len(favourites)

    ranked = recall(tmp_path / "ranked")
    worths = candidates.worths

    def shuffled(ledger):
        return [dict(zip(worth, rng.sample(list(worth.values()), len(worth)), strict=True)) for worth in worths(ledger)]

    monkeypatch.setattr(candidates, "worths", shuffled)
    assert ranked > 0.85
    assert recall(tmp_path / "chance") < 0.4


def test_notes_come_on_top_of_a_digest_unless_it_is_roomy():
    def digest(room, notes):
        limits = Limits(room, room, room, room, None, 0)
        return Shares.of(Policy(), limits, 0, asked_for=False, notes=notes).digest

    assert digest(30_000, 2000) == digest(30_000, 0) + 2000
    assert digest(10_000, 2000) == 5000
    assert digest(100_000, 2000) == digest(100_000, 0)


def test_only_notes_that_tell_something_shorten_the_timeline():
    ledger = Ledger(lambda note: note.text)
    for n in range(60):
        code = "\n".join(f"total_{n}_{line} = apply_rule_{n}_{line}(order, region)" for line in range(30))
        ledger.add(
            [
                Note("assistant", f"Finding: {prose(20, n)}.", 2 * n),
                Note("call", f'{{"path": "lib/m{n}.py"}}', 2 * n, "show", (n, 0)),
                Note("result", code, 2 * n + 1, "show", (n, 0)),
            ]
        )

    def findings(notes):
        summaries = Summaries.of(notes, 120 * len(notes), Counter().text)
        brief = Brief("name", "", None, summaries, budget=4000, modest=4000)
        return write_digest(ledger, lambda note: False, brief, Counter()).text.count("Finding:")

    assert findings(["All is well so far."]) >= findings([]) - 1
    assert findings([prose(300)]) < findings([]) / 2
