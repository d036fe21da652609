"""Fits the token estimator's costs to o200k, and rewrites resultstore/tokens/costs.bin.

    python -m benchmarks.fit_tokens LOCALES PATH...

LOCALES is a folder of gettext catalogues, such as /usr/share/locale. Each PATH holds English and code, as for
benchmarks/tokens.py: some fifteen million characters of transcripts, source files and documents. It needs numpy, scipy,
faker, wordfreq and 8 GB of memory.

Each cost starts at what it means: how often a token starts there. Least squares over whole texts then moves it as
little as it can. Without that anchor, and its bounds, the costs suit the fitted kinds of text and fail on new ones.
"""

import argparse
import functools
import zlib
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tiktoken
from scipy import optimize, sparse

from resultstore.tokens import features, tables
from resultstore.tokens.estimator import without_long_runs
from resultstore.tokens.features import CONTEXT
from resultstore.tokens.tables import TOKEN, ZERO

from . import fitting_texts

O200K = tiktoken.get_encoding("o200k_base")

# All costs stand in one vector, in tokens, laid out as the file is.
USUAL, CHARGES, SPELLINGS, CHARACTERS, SEQUENCES, END = accumulate(tables.SIZES, initial=0)


class Aim(NamedTuple):
    """For one sort of text. The bounds are shares of its true count, and each has the price of missing it."""

    least: float
    price_below: float
    most: float
    price_above: float
    say: float
    """In choosing which spellings are known."""


BOUNDS = [Aim._fields.index("least"), Aim._fields.index("most")]
AIMS = {
    # Its usual cost is close already. Earning back a little too much keeps chance from adding to that.
    "ordinary": Aim(0.89, 1.5, 0.95, 16, say=3),
    "generated": Aim(1, 4, 1, 1, say=1),
    # A sort apart, so that the usual costs are not fitted on it: a ruled line would then cost what empty cells do.
    "usual rows": Aim(1, 4, 1, 1, say=1),
    "filler": Aim(0.95, 4, 1, 1, say=1),
    "widely used": Aim(1.04, 6, 1.04, 0.35, say=1),
    "language": Aim(1.04, 6, 1.04, 0.05, say=1),
    # What lies above 1 is for the kinds that nobody foresaw.
    "unusual": Aim(1.09, 8, 1.09, 0.02, say=0.05),
    # A table repeats a few spellings, so their errors do not even out. Tools print many, so too high has a price too.
    "table": Aim(1.05, 16, 1.05, 0.08, say=0.1),
}
AIM_OF_USUAL = Aim(1, 2, 1, 1, say=0)  # too high is the safer side
LOW_WITHOUT_SURCHARGE = 0.92
AIM_WHERE_LOW = Aim(0.96, 5, 0.98, 8, say=0)
"""For ordinary text whose usual cost is not close."""

KNOWN_SPELLINGS = 50_000
KNOWN_SEQUENCES = 25_000  # more of either bring other languages closer, and make the file larger
FEWEST_SIGHTINGS = 30  # a rarer character keeps the cost that it has alone
MOST_BEYOND_ASCII = 0.15  # of a text's tokens, if the usual costs are to be fitted on it
FULL_WEIGHT_TOKENS = 200  # a shorter text's error is mostly chance

RANDOM_LETTER = 0.53  # tokens; the least for a letter that follows another in an unknown spelling
MOST_EARNED = 0.15  # beyond its charge and usual cost; with more, a few common words would pay for nonsense around them
SHRINKAGE = 5  # as if each key had been seen so many more times, at no cost

# How firmly each cost is held where it started. A spelling's hold grows with how often it was seen.
HOLD_USUAL = 0.3
HOLD_CHARGE = 0.3
HOLD_SPELLING = 3e-5
HOLD_CHARACTER = 0.03
HOLD_SEQUENCE = 3e-4

COMMON = 2000  # sightings
COARSE_STEP = 6  # rarer spellings are rounded to this, so that the file compresses well


class Reading(NamedTuple):
    """One text, as the estimator sees it."""

    tokens: int
    """Its true count, less that of its long runs."""
    keys: np.ndarray
    """Each cost that applies to it, as often as it does."""
    symbols: np.ndarray
    """Rows with a column for each symbol: the tokens that start there, its pair and its spelling."""
    characters: np.ndarray
    """The same for each character beyond ASCII: the tokens, the character and its sequences."""


def read(text):
    tokens = len(O200K.encode_ordinary(text))
    text, run_cost = without_long_runs(text)
    symbols = features.symbols_of(text)
    pairs = as_array(features.pair_keys(symbols))
    spellings = SPELLINGS + as_array(features.spelling_keys(symbols))[CONTEXT:]
    keys = [USUAL + pairs, CHARGES + pairs[CONTEXT:], spellings]

    starts = token_starts(text)
    is_ascii = as_array(symbols) < 128
    middle = slice(CONTEXT - 1, -1)  # a spelling tells most about the cut between its two halves
    by_symbol = np.stack([(starts * is_ascii)[middle], pairs[middle], spellings])

    beyond = features.beyond_ascii(text)
    sequences = [SEQUENCES + as_array(each)[CONTEXT:] for each in features.sequence_keys(beyond)]
    keys += [CHARACTERS + as_array(features.character_keys(beyond[CONTEXT:])), *sequences]
    codes = np.array([*map(ord, beyond[CONTEXT:])], np.int32)
    by_character = np.stack([codes, CHARACTERS + codes, *sequences])[:, codes > 127]
    is_one_unit = by_character[0] <= 0xFFFF
    by_character[0] = starts[~is_ascii]
    return Reading(tokens - run_cost / TOKEN, np.concatenate(keys), by_symbol, by_character[:, is_one_unit])


def as_array(keys):
    return np.array(memoryview(keys), np.int32)


def token_starts(text):
    """How many tokens start in each character."""
    data = as_array(text.encode("utf-8", "surrogatepass"))
    character_of_byte = np.cumsum(data & 0xC0 != 0x80) - 1
    lengths = np.array([*map(token_length, O200K.encode_ordinary(text))])
    return np.bincount(character_of_byte[np.cumsum(lengths) - lengths], minlength=len(text)).astype(np.int32)


@functools.cache
def token_length(token):
    return len(O200K.decode_single_token_bytes(token))


def count_keys(readings):
    """A row for each text, and a column for each cost."""
    keys, counts = zip(*(np.unique(reading.keys, return_counts=True) for reading in readings), strict=True)
    row_starts = np.cumsum([0, *map(len, keys)])
    return sparse.csr_array((np.concatenate(counts), np.concatenate(keys), row_starts), (len(keys), END), np.float32)


def within(start, end):
    return (start <= np.arange(END)) & (np.arange(END) < end)


def mean_by(keys, values, weights=1.0, shrinkage=SHRINKAGE):
    weights = np.broadcast_to(weights, len(keys))
    return np.bincount(keys, values * weights, END) / (np.bincount(keys, weights, END) + shrinkage)


def settle(start, is_free, hold, lowest, highest, loss):
    """Move the free costs. `loss` takes their steps from the start, and gives its value and its slope."""
    hold = np.broadcast_to(hold, END)[is_free]
    scale = 1 / np.sqrt(hold + loss.curvature)  # so that rare and common costs settle equally fast

    def held_loss(scaled):
        steps = scaled * scale
        value, slope = loss(steps.astype(np.float32))
        return value + hold @ steps**2, (slope + 2 * hold * steps) * scale

    bounds = optimize.Bounds((lowest - start)[is_free] / scale, (highest - start)[is_free] / scale)
    found = optimize.minimize(held_loss, 0 * scale, jac=True, bounds=bounds, options={"maxiter": 200})
    costs = start.copy()
    costs[is_free] += found.x * scale
    return costs


class Loss:
    """How far the texts miss their aims. `shares` has their counts of each cost, over their true count of tokens."""

    def __init__(self, shares, aims, weights, start, is_free):
        is_surcharge = within(CHARGES, CHARACTERS)
        self.least, below, self.most, above, _ = aims.T
        self.below, self.above = below * weights, above * weights
        self.total_at_start = shares @ start
        self.surcharge_at_start = shares @ (start * is_surcharge)
        self.is_surcharge = is_surcharge[is_free]
        self.shares = shares[:, np.flatnonzero(is_free)]
        self.curvature = self.shares.power(2).sum(0)

    def __call__(self, steps):
        total = self.total_at_start + self.shares @ steps
        surcharge = self.surcharge_at_start + self.shares @ (steps * self.is_surcharge)
        # A surcharge below zero is not paid out. It still counts as a shortfall, since it hides unusual text beside it.
        shortfall = np.minimum(total - self.least, 0)
        excess = np.maximum(total - np.minimum(surcharge, 0) - self.most, 0)
        pull = self.below * shortfall + self.above * excess
        unpaid = self.above * excess * (surcharge < 0)
        slope = pull.astype(np.float32) @ self.shares - self.is_surcharge * (unpaid.astype(np.float32) @ self.shares)
        return self.below @ shortfall**2 + self.above @ excess**2, 2 * slope


class Fit:
    def __init__(self, sorts):
        """`sorts` has the texts for each of the `AIMS`."""
        texts = [(sort, text) for sort, texts in sorts.items() for text in texts if len(text) > CONTEXT]
        self.sorts = np.array([sort for sort, _ in texts])
        self.aims = np.array([AIMS[sort] for sort, _ in texts])
        self.readings = [read(text) for _, text in texts]
        self.counts = count_keys(self.readings)
        self.sightings = self.counts.sum(0)
        tokens = np.array([max(reading.tokens, 1) for reading in self.readings], np.float32)
        self.shares = sparse.diags_array(1 / tokens) @ self.counts
        self.weights = np.minimum(tokens / FULL_WEIGHT_TOKENS, 1)

    def usual_costs(self, characters):
        """From the texts that should come out close. `characters` are the costs of what they have beyond ASCII."""
        is_close = np.isin(self.sorts, ("ordinary", "generated"))
        rows = np.flatnonzero(is_close & (self.shares @ characters < MOST_BEYOND_ASCII))
        starts, pairs, _ = np.hstack([self.readings[row].symbols for row in rows])
        start = characters + mean_by(pairs, starts)
        is_free = within(USUAL, CHARGES) & (start > 0)
        aims = np.array([AIM_OF_USUAL] * len(rows))
        loss = Loss(self.shares[rows], aims, self.weights[rows], start, is_free)
        return settle(start, is_free, HOLD_USUAL, start / 2, 2, loss)

    def known_keys(self):
        """Those that most texts have."""
        votes = self.aims[:, -1] @ self.counts.sign()
        is_known = within(CHARGES, SPELLINGS)
        is_known |= within(CHARACTERS + 128, SEQUENCES) & (self.sightings >= FEWEST_SIGHTINGS)
        for start, end, most in ((SPELLINGS, CHARACTERS, KNOWN_SPELLINGS), (SEQUENCES, END, KNOWN_SEQUENCES)):
            is_known[start + np.argsort(-votes[start:end], kind="stable")[:most]] = True
        return is_known

    def character_costs(self, is_known):
        """Each length of sequence explains what the shorter ones leave, where no longer one is known."""
        costs = np.zeros(END)
        costs[CHARACTERS + 128 : SEQUENCES] = [*map(tokens_alone, range(128, 1 << 16))]
        starts, *levels = np.hstack([reading.characters for reading in self.readings])
        for keys, longer in zip(levels, [*levels[1:], None], strict=True):
            starts = starts - costs[keys]
            weights = 1.0 if longer is None else np.where(is_known[longer], 0.01, 1)
            step = is_known * mean_by(keys, starts, weights)
            starts -= step[keys]
            costs += step
        return costs

    def all_costs(self):
        is_known = self.known_keys()
        usual = self.usual_costs(self.character_costs(is_known))
        starts, pairs, spellings = np.hstack([reading.symbols for reading in self.readings])

        is_letter = np.array([kind.isalpha() for kind in features.KINDS])
        in_word = np.outer(is_letter, is_letter).ravel()
        unknown = mean_by(pairs, starts, np.where(in_word[pairs] & is_known[spellings], 0.01, 1))[USUAL:CHARGES]
        unknown = np.maximum(unknown, RANDOM_LETTER * in_word)
        charged = mean_by(spellings, unknown[pairs], shrinkage=1e-9)

        start = usual.copy()
        start[CHARGES:SPELLINGS] = unknown - usual[USUAL:CHARGES]
        start += is_known * mean_by(spellings, starts - unknown[pairs])

        lowest, highest, hold = np.zeros((3, END))
        for part, figures in (
            (slice(CHARGES, SPELLINGS), (start, 1.9, HOLD_CHARGE)),
            (slice(SPELLINGS, CHARACTERS), (-charged - MOST_EARNED, 1, HOLD_SPELLING * (self.sightings + 5) ** 0.8)),
            (slice(CHARACTERS, SEQUENCES), (0, 3.9, HOLD_CHARACTER)),
            (slice(SEQUENCES, END), (-1.5, 0.5, HOLD_SEQUENCE * (self.sightings + 5) ** 0.5)),
        ):
            lowest[part], highest[part], hold[part] = (np.broadcast_to(figure, END)[part] for figure in figures)
        start[is_known] = start.clip(lowest, highest)[is_known]

        return settle(start, is_known, hold, lowest, highest, self.loss(usual, start, is_known))

    def loss(self, usual, start, is_known):
        is_ordinary = self.sorts == "ordinary"
        aims = self.aims.copy()
        aims[is_ordinary & (self.shares @ usual < LOW_WITHOUT_SURCHARGE)] = AIM_WHERE_LOW
        # Ordinary text must not reach its aim by making arrows and dashes free. So what it has beyond ASCII is
        # scored as a text of its own, whose aim is where it started.
        beyond_ascii = sparse.diags_array(1.0 * is_ordinary) @ self.shares
        beyond_ascii = beyond_ascii @ sparse.diags_array(1.0 * within(CHARACTERS, END))
        at_start = beyond_ascii @ start
        held = aims.copy()
        aims[:, BOUNDS] -= at_start[:, None]
        held[:, BOUNDS] = at_start[:, None]
        shares = sparse.vstack([self.shares - beyond_ascii, beyond_ascii], "csr", np.float32)
        return Loss(shares, np.vstack([aims, held]), np.tile(self.weights, 2), start, is_known)


def tokens_alone(unit):
    is_half_of_a_pair = 0xD800 <= unit < 0xE000
    return 2 if is_half_of_a_pair else len(O200K.encode_ordinary(chr(unit)))


def packed(costs, sightings):
    is_hashed = within(SPELLINGS, CHARACTERS) | within(SEQUENCES, END)
    step = np.where(is_hashed & (sightings < COMMON), COARSE_STEP, 1)
    zero = ZERO * (is_hashed | within(CHARGES, SPELLINGS))
    stored = zero + step * np.round(TOKEN * costs / step)
    return zlib.compress(stored.clip(0, 255).astype(np.uint8).tobytes(), 9)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locales", type=Path)
    parser.add_argument("paths", nargs="+", type=Path)
    options = parser.parse_args()
    fit = Fit(fitting_texts.gather(options.locales, options.paths))
    tables.FILE.write_bytes(packed(fit.all_costs(), fit.sightings))


if __name__ == "__main__":
    main()
