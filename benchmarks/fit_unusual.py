"""Fits what unusual text costs extra, and rewrites the three files of resultstore/tokens that hold it.

    python -m benchmarks.fit_unusual LOCALES PATH...

LOCALES is a folder of gettext catalogues, such as /usr/share/locale. Each PATH holds English and code, as for
benchmarks/tokens.py, which should pay nothing extra. It needs numpy, scipy and wordfreq.
"""

import argparse
import importlib
import json
import random
import re
import sysconfig
import textwrap
from collections import Counter
from itertools import product
from pathlib import Path

import numpy
import tiktoken
import wordfreq
from scipy import optimize, sparse

from benchmarks import tokens, unusual_text
from resultstore.tokens import estimator, sign_weights, signs, spelling, spelling_weights, weights
from resultstore.tokens.kinds import pairs_of
from resultstore.tokens.scripts import script_of
from resultstore.tokens.sums import all_pairs

FLOOR = 0.95  # of its true count, which each unusual text should reach; the rest of the margin is for unseen kinds
LOWEST = 0.89  # just above what the margin of 15% covers

# How many common characters, pairs and triples each language gives. More would let names pass for words.
SPELLINGS = {
    "en": (0, 0, 1500),
    **dict.fromkeys(("de", "es", "fr", "pt_BR"), (20, 40, 100)),  # with more, any Romance nonsense would pass
    **dict.fromkeys(("pl", "tr"), (20, 60, 200)),
    "vi": (70, 200, 500),
    "ru": (40, 250, 1000),
    "ar": (45, 250, 700),
    "hi": (65, 300, 700),
    **dict.fromkeys(("bn", "el", "fa", "he", "ta", "th", "uk"), (60, 200, 400)),
    **dict.fromkeys(("gu", "hy", "ka", "km", "kn", "ml", "my", "pa", "si", "te"), (55, 150, 150)),
    "ja": (700, 600, 250),
    "ko": (550, 700, 250),
    "zh_CN": (1500, 1200, 0),
    "zh_TW": (600, 0, 0),
}
# What programs print, and catalogues seldom hold.
DRAWING = "─ ━ ═ │ █ ░ ├ └ → ← • ✓ … — – ‘ ’ “ ” · ° \ufffd ── ━━ ══ ██ ░░ ├─ └─ \ufffd\ufffd"
SPELLINGS_HEADER = """\
# The most frequent characters, pairs and triples of some languages. "_" is the edge of a word, and "?" beside
# an ASCII letter is any character beyond ASCII.
# `python -m benchmarks.fit_unusual` counts them in Debian's message catalogues, Python's library and text drawn by
# the word frequencies of Robyn Speer's wordfreq. No tokenizer has a part in choosing them.
"""
SIGN_KINDS = (
    *("shaded art", "art in strokes", "art in letters", "line art", "fine art", "maze", "game board"),
    *("Morse code", "Brainfuck", "brackets", "punctuation", "control characters", "UTF-16 as Latin-1"),
    "English in mixed case",
)

O200K = tiktoken.get_encoding("o200k_base")


def true_cost(text):
    return 100 * len(O200K.encode_ordinary(text))


# Everyday language


def everyday(language, words, seed):
    """Words drawn by their frequency, since the catalogues speak only of software. Empty if there are no figures."""
    code = language.split("_")[0]
    if code not in wordfreq.available_languages() or language in ("ko", "zh_TW"):  # split or spelt in another way
        return ""
    frequencies = wordfreq.get_frequency_dict(code)
    drawn = random.Random(seed).choices(list(frequencies), list(frequencies.values()), k=words)
    text = ("" if code in ("ja", "zh") else " ").join(drawn)
    return re.sub(r"σ\b", "ς", text)


def rare_words(language):
    words = wordfreq.top_n_list(language.split("_")[0], 50_000)
    return " ".join(random.Random(0).sample(words, 300))


# Common spellings


def library_code():
    library = Path(sysconfig.get_path("stdlib"))
    return [file.read_text("utf-8")[:15_000] for file in sorted(library.glob("*.py"))]


def write_spellings(languages):
    written = set(DRAWING.split())
    sections = ["# drawing\n" + DRAWING]
    for language, numbers in SPELLINGS.items():
        software = library_code() if language == "en" else languages[language][::2]
        sources = [" ".join(software), everyday(language, 100_000, "spellings")]
        common = [each for length, most in enumerate(numbers, 1) for each in most_frequent(sources, length, most)]
        new = sorted(set(common) - written, key=lambda each: (len(each), each))
        written.update(new)
        sections.append(f"# {language}\n" + textwrap.fill(" ".join(new), 100))
    spelling.COMMON_SPELLINGS.write_text(SPELLINGS_HEADER + "\n".join(sections) + "\n", "utf-8")


def most_frequent(sources, length, most):
    """Each source has the same say."""
    shares = Counter()
    for text in sources:
        in_ascii = "".join(map(spelling.ascii_symbol, text.encode()))
        whole = re.sub(r"[.\s]", "_", spelling.folded(text))
        for written, is_ascii in ((in_ascii, True), (whole, False)):
            counts = Counter(written[start : start + length] for start in range(len(written) - length))
            shares.update({each: count / len(whole) for each, count in counts.items() if can_be_common(each, is_ascii)})
    return [each for each, _ in shares.most_common(most)]


def can_be_common(written, in_ascii):
    character = spelling.judged_character(written)
    if in_ascii:
        return len(written) == 3 and character.isalpha()
    return written.isprintable() and not character.isascii()


# Signs


def fit_signs(unusual, ordinary):
    """Gradient descent. No unusual text should fall short, and ordinary ones should pay nothing."""
    pairs, usual, allowance = map(numpy.array, zip(*map(measure_signs, unusual + ordinary), strict=True))
    is_unusual = numpy.arange(len(usual)) < len(unusual)
    margin = 0.12  # how far below zero ordinary text should sum, so that a glance clears it

    found = numpy.ones(256)
    mean = square = 0
    steps = 3000
    for step in range(steps):
        sums = pairs @ found - allowance
        shortfall = numpy.maximum(FLOOR + 0.03 - usual - sums, 0) * (usual < FLOOR)
        excess = numpy.maximum(usual + sums - numpy.maximum(usual, 1.1), 0)
        slope = numpy.where(is_unusual, excess - 8 * shortfall, 3 * numpy.maximum(sums + margin, 0))
        gradient = slope @ pairs + 2e-6 * found
        mean = 0.9 * mean + 0.1 * gradient  # as in Adam
        square = 0.99 * square + 0.01 * gradient**2
        found -= (1 - step / steps) * mean / (numpy.sqrt(square) + 1e-9)
        found = found.clip(-99, 127)  # a weight must fit in a byte, and in its column
    return found.round().astype(int).reshape(16, 16)


def measure_signs(text):
    """As shares of the text's true cost: its pairs, its usual cost, and the allowance."""
    true = true_cost(text)
    text, run_cost = estimator.without_long_runs(text)
    data = text.encode(errors="surrogatepass")
    pairs = numpy.bincount(numpy.frombuffer(signs.kinds_of_pairs(all_pairs(data)), numpy.uint8), minlength=256)
    return pairs / true, (run_cost + estimator.usual_cost(data, pairs_of(data))) / true, signs.ALLOWANCE / true


def write_signs(table):
    file = Path(sign_weights.__file__)
    rows = iter(table)

    def figures(_):
        return f"({','.join(f'{weight:4}' for weight in next(rows))}),"

    file.write_text(re.sub(r"\((?: *-?\d+,){15} *-?\d+\),", figures, file.read_text()))
    importlib.reload(sign_weights)
    importlib.reload(signs)


# Spelling

CASES = list(product(("small", "capital", "space", "digit", "other"), ("small", "capital")))
LETTER_KINDS = [kind for kind, members in weights.KINDS.items() if members.isalpha()]
KIND_PAIRS = list(product(weights.KINDS, repeat=2))
USUAL_COSTS = [cost for row in weights.PAIRS.values() for cost in row]
FIELDS = spelling.Charges._fields
# Each unknown's range. The charge for a pair, which is made of the first two, must fit in a byte.
UNKNOWNS = {
    **dict.fromkeys(CASES, (-15, 100)),
    "refund": (0, 65),
    "uncommon letter": (0, 120),
    "wide gap": (0, 100),
    **dict.fromkeys(product(weights.SCRIPT_COSTS, FIELDS), (0, 200)),
    ("Latin", "always"): (0, 110),  # with more, accents would pay for whatever the letters around them cost
}


def case_of(kind):
    if kind in LETTER_KINDS:
        return "capital" if "capital" in kind else "small"
    return kind if kind in ("space", "digit") else "other"


def terms_of_pair(pair):
    """A letter's charge goes by its case and what precedes it. What the usual cost has charged already is refunded."""
    kind_before, kind = KIND_PAIRS[pair]
    if kind not in LETTER_KINDS:
        return {}
    return {(case_of(kind_before), case_of(kind)): 1, "refund": -USUAL_COSTS[pair] / 100}


def measure_spelling(text):
    """As shares of the text's true cost: how often each unknown applies, and the cost without them."""
    true = true_cost(text)
    text, run_cost = estimator.without_long_runs(text)
    data = text.encode(errors="surrogatepass")
    pairs = pairs_of(data)
    counts = Counter({"uncommon letter": spelling.uncommon_letters(data), "wide gap": spelling.wide_gaps(data)})
    for pair, times in Counter(pairs).items():
        counts.update({unknown: factor * times for unknown, factor in terms_of_pair(pair).items()})

    common = spelling.discounts()
    sample = spelling.sample_of(text)
    scale = len(text) / len(sample.characters)
    triples = zip(*map(spelling.folded, sample), strict=True)
    for character, triple in zip(sample.characters, triples, strict=True):
        if character.isascii():
            continue
        applies = (1, character.isupper(), triple[1:2] not in common, -(triple[:2] in common), -(triple in common))
        script = script_of(character)
        for field, times in zip(FIELDS, applies, strict=True):
            counts[script, field] += times * scale
    known = run_cost + estimator.usual_cost(data, pairs) + signs.odd_signs_cost(data)
    return [counts[unknown] / true for unknown in UNKNOWNS], known / true


def fit_spelling(unusual, languages, ordinary):
    """A linear program: no text should fall short, while real languages rise little, and ordinary text not at all.

    `languages` has each text with how much its rise matters.
    """

    def measured(texts):
        return map(numpy.array, zip(*map(measure_spelling, texts), strict=True))

    unusual_rows, unusual_known = measured(unusual)
    real_rows, real_known = measured(languages)
    ordinary_rows, ordinary_known = measured(ordinary)
    matters = numpy.array(list(languages.values()))
    # Each goal is `rows @ unknowns <= bound`, with the price of missing it.
    goals = [
        (-unusual_rows, unusual_known - FLOOR, 0.3 * (unusual_known < FLOOR)),
        (-unusual_rows, unusual_known - LOWEST, 4.0 * (unusual_known < LOWEST)),
        (-real_rows, real_known - FLOOR, 2.0 * (real_known < FLOOR)),
        (unusual_rows, 1.3 - unusual_known, 0.02),
        (real_rows, numpy.maximum(1 - real_known, 0), matters),
        (real_rows, numpy.maximum(1.25 - real_known, 0), 2 * matters),
        (ordinary_rows, 0 * ordinary_known, 1.5),
        (-ordinary_rows, ordinary_known - 0.87, 0.1),  # or it would make up for unusual text beside it
    ]
    rows = sparse.csr_matrix(numpy.vstack([rows for rows, _, _ in goals]))
    bounds = numpy.concatenate([bound for _, bound, _ in goals])
    prices = numpy.concatenate([numpy.broadcast_to(price, len(bound)) for _, bound, price in goals])
    result = optimize.linprog(
        numpy.concatenate([numpy.full(len(UNKNOWNS), 1e-4), prices]),  # of two equal fits, the one with fewer figures
        A_ub=sparse.hstack([rows, -sparse.eye(len(bounds))]),
        b_ub=bounds,
        bounds=[*UNKNOWNS.values(), *[(0, None)] * len(bounds)],
    )
    return {unknown: round(value) for unknown, value in zip(UNKNOWNS, result.x, strict=False)}


def write_spelling_weights(found):
    rows = []
    for number, kind in enumerate(weights.KINDS):
        terms = map(terms_of_pair, range(16 * number, 16 * number + 16))
        row = [round(sum(factor * found[unknown] for unknown, factor in each.items())) for each in terms]
        rows.append(f"    {json.dumps(kind) + ':':16}({', '.join(f'{charge:4}' for charge in row)}),")
    lines = [
        '"""The tables of `spelling`, in hundredths of a token. `python -m benchmarks.fit_unusual` writes them."""',
        "",
        "# The charge for an ASCII letter that is common between its neighbours, laid out as `weights.PAIRS` is.",
        "# fmt: off",
        "PAIR_CHARGES = {",
        *rows,
        "}",
        "# fmt: on",
        f"UNCOMMON_LETTER = {found['uncommon letter']}  # on top of that",
        f"WIDE_GAP = {found['wide gap']}",
        "",
        f"# {', '.join(FIELDS)}",
        "SCRIPT_CHARGES = {",
    ]
    for script in sorted(weights.SCRIPT_COSTS):
        charges = tuple(found[script, field] for field in FIELDS)
        if any(charges):
            lines.append(f"    {json.dumps(script)}: {charges},")
    Path(spelling_weights.__file__).write_text("\n".join([*lines, "}", ""]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locales", type=Path)
    parser.add_argument("paths", nargs="+", type=Path)
    options = parser.parse_args()

    languages = unusual_text.read_languages(options.locales)
    languages["en"] = textwrap.wrap(everyday("en", 4000, "fit"), unusual_text.LENGTH)
    write_spellings(languages)

    real = {}
    for name, texts in languages.items():
        matters = 0.3 if name in unusual_text.WIDELY_USED else 0.02
        if name in SPELLINGS:
            texts = [*textwrap.wrap(everyday(name, 2500, "fit"), unusual_text.LENGTH)[:4], *texts[:8:2]]
        else:
            texts = texts[:8:2]
        real |= dict.fromkeys(texts, matters)

    ordinary = sorted({text[:8000] for path in options.paths for text in tokens.read_texts(path)})[::2]
    ordinary += [text[:300] for text in ordinary[::4]] + [text[100:200] for text in ordinary[::4]]
    ordinary += textwrap.wrap(unusual_text.ENGLISH, 600) + languages["en"]
    generated = unusual_text.by_kind(tokens.generate)
    ordinary += [text for texts in generated.values() for text in texts[:8:2] if text.isascii()]
    ordinary += [text[:8000] for text in library_code()[::4] if text]
    ordinary += [*generated["rulers"], *generated["tree"], *(sign * 100 for sign in "─━═█░")]

    kinds = unusual_text.fitted_kinds(options.locales, languages)
    art = [text for kind in SIGN_KINDS for text in kinds["generated"][kind][::2]]
    capitals = [text.upper() for text in textwrap.wrap(unusual_text.ENGLISH, 200)]
    write_signs(fit_signs(art + [text[:100] for text in art], [*ordinary, *real, *capitals]))

    unusual = [text for groups in kinds.values() for texts in groups.values() for text in texts[:8:2]]
    unusual += [text for texts in generated.values() for text in texts[:8:2] if not text.isascii()]
    unusual += [rare_words(name) for name in SPELLINGS if everyday(name, 1, "")]
    write_spelling_weights(fit_spelling(unusual, real, ordinary))


if __name__ == "__main__":
    main()
