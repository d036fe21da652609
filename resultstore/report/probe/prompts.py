"""A case, padded with filler to a size."""

import itertools
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import InvalidInput
from ...tokens import estimate
from .cases import Case, lookalike

POSITIONS = {"start": 0.0, "middle": 0.5, "end": 1.0}  # the share of the filler that comes before the evidence

# Lines, and long ones in parts, so that a size is met closely and the middle is the middle.
_PIECE = re.compile(r".{1,200}(?:\s|\Z)|.{1,200}")
_SPARE = 2  # filler is kept for this many times the largest size, as the server may count fewer tokens than we do
_LOOKALIKE_EVERY = 4  # lines; evenly, so that a short calibration meets as many of their digits as any other stretch
_WHO = ("The night shift", "A driver", "The foreman", "An inspector", "The new clerk", "A supplier", "The cleaner")
_DID = ("checked", "asked about", "walked past", "repaired", "reported on", "tidied up", "took a picture of")
_WHAT = ("the loading ramp", "an empty shelf", "the side gate", "a worn tyre", "the notice board", "some old pallets")
_WHEN = ("before lunch", "during the rain", "after the meeting", "as usual", "without any hurry", "late in the day")


class Prompt(NamedTuple):
    text: str
    filler_tokens: int
    """By our estimate."""


class Filler:
    """Text that has no bearing on any case. It starts again where it runs out."""

    def __init__(self, pieces: Iterable[str], largest_size: int) -> None:
        self.pieces: list[tuple[str, int]] = []
        self.tokens = 0
        for piece in pieces:
            tokens = max(estimate(piece), 1)
            self.pieces.append((piece, tokens))
            self.tokens += tokens
            if self.tokens >= _SPARE * largest_size:
                break

    def pad(self, case: Case, tokens: float, position: str, seed: str) -> Prompt:
        """Each seed starts elsewhere, so that no one stretch of the filler decides the result."""
        start = random.Random(seed).randrange(len(self.pieces))
        before, after = [], []
        used = 0
        for piece, size in itertools.islice(itertools.cycle(self.pieces), start, None):
            if used + size / 2 > tokens:  # to the nearest piece: a size that falls short may be taken for cut
                break
            if used < tokens * POSITIONS[position]:
                before.append(piece)
            else:
                after.append(piece)
            used += size
        return Prompt(write_prompt(case, "".join(before), "".join(after)), used)


def write_prompt(case: Case, before: str = "", after: str = "") -> str:
    document = "\n".join(part for part in (before.rstrip(), case.evidence, after.rstrip()) if part)
    prompt = f"<document>\n{document}\n</document>\n\nAnswer from the document, with the answer alone.\n{case.question}"
    return prompt.encode(errors="replace").decode()  # a lone surrogate cannot be sent


def generated_filler(with_lookalikes: bool) -> Iterator[str]:
    """Lookalikes make generated cases harder to spot. They might contradict a user's own cases."""
    rng = random.Random(0)
    for line in itertools.count():
        if with_lookalikes and line % _LOOKALIKE_EVERY == 0:
            yield lookalike(rng) + "\n"
        else:
            yield " ".join(rng.choice(words) for words in (_WHO, _DID, _WHAT, _WHEN)) + ".\n"


def read_filler(path: Path) -> Iterator[str]:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"Cannot read {path}: it is not UTF-8 text.") from None
    if not text.strip():
        raise InvalidInput(f"Cannot read {path}: it holds no text.")
    return (piece[0] for piece in _PIECE.finditer(text.strip() + "\n"))
