"""The token estimator against o200k.

    python benchmarks/tokens.py [PATH...]          accuracy and speed
    python benchmarks/tokens.py --fit PATH...      new costs for resultstore/tokens/weights.py (needs numpy)

A path is a file or a folder. A Chat Completions transcript (.json or .json.xz) gives its tool results of 1 KB or
more; any other file is one text. Generated texts are always included, with other seeds for fitting than for scoring.
In a fit, the weight of a path is the square root of its number of texts.
"""

import argparse
import base64
import json
import lzma
import random
import statistics
import string
import time
import timeit
import uuid
from collections import Counter
from pathlib import Path

import tiktoken

from resultstore.tokens import estimate, estimator, weights
from resultstore.tokens.kinds import KIND_OF_BYTE, pairs_of
from resultstore.tokens.scripts import script_of

WORDS = "the user build error request file cache test value server missing running timeout connection config".split()  # noqa: SIM905


def generate(seed):
    """One text of each kind that transcripts hold too seldom to learn from."""
    rng = random.Random(seed)

    def draw(alphabet, count=2000):
        return "".join(rng.choices(alphabet, k=count))

    def between(first, last):
        return draw([chr(code) for code in range(first, last + 1)], 600)

    def lines(make, count=60, separator="\n"):
        return separator.join(str(make()) for _ in range(count))

    def words(count):
        return " ".join(rng.choices(WORDS, k=count))

    def record():
        values = [rng.randrange(10 ** rng.randrange(1, 10)), round(rng.gauss(0, 50), 3), words(2), None, True]
        return {key: rng.choice(values) for key in rng.sample(WORDS, 6)}

    limit = 10 ** rng.randrange(1, 9)
    blank = rng.choice(["", '""'])
    return {
        "base64": base64.b64encode(rng.randbytes(1500)).decode(),
        "base64 of text": base64.b64encode(words(250).encode()).decode(),
        "hex": rng.randbytes(1000).hex(),
        "upper hex": rng.randbytes(1000).hex().upper(),
        "hex dump": rng.randbytes(700).hex(" "),
        "UUIDs": lines(lambda: uuid.UUID(bytes=rng.randbytes(16))),
        "digits": draw(string.digits),
        "integers": lines(lambda: rng.randrange(limit), 400, rng.choice([" ", ",", ", ", "\n", "\t"])),
        "floats": json.dumps([rng.gauss(0, 1) for _ in range(100)]),
        "padded columns": lines(lambda: f"{words(1):{rng.choice([12, 40, 80])}}{words(1):30}{rng.randrange(limit):12}"),
        "JSON records": json.dumps([record() for _ in range(15)], indent=rng.choice([None, 2, 8])),
        "JSON escapes": json.dumps(between(0x4E00, 0x9FA5)),
        "ANSI log": lines(lambda: f"\x1b[{rng.choice(['32', '1;31', '38;5;208'])}mINFO\x1b[0m {words(5)}"),
        "rulers": lines(lambda: f"{words(6)}\n{rng.choice('-=*#_.─━═') * rng.choice([20, 40, 72, 80])}"),
        "tree": lines(lambda: rng.choice(["│   ", "├── ", "└── ", "✓ ", "• ", "✅ ", "████░░░░ "]) + words(2)),
        "spaced letters": " ".join(draw(string.ascii_lowercase, 1000)),
        "sparse CSV": lines(lambda: ",".join(rng.choices([blank, words(1), "0"], [8, 1, 1], k=20))),
        "words without spaces": words(300).replace(" ", ""),
        "random lower case": draw(string.ascii_lowercase),
        "random upper case": draw(string.ascii_uppercase),
        "random letters": draw(string.ascii_letters),
        "random ASCII": draw(string.printable[:95]),
        "random whitespace": draw(" \t\n"),
        "random Han": between(0x4E00, 0x9FA5),
        "random Hangul": between(0xAC00, 0xD7A3),
        "emoji": between(0x1F300, 0x1F64F),
        "symbols": between(0x2190, 0x27BF),
        "phonetic signs": between(0x250, 0x36F),
        "rare scripts": between(0x1200, 0x167F),
        "rare Han": between(0x20000, 0x2A6D6),
        "undecodable bytes": rng.randbytes(2000).decode(errors="surrogateescape"),
    }


def read_texts(path):
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            data = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
            text = data.decode(errors="replace")
            body = json.loads(text) if ".json" in file.suffixes else None
            if isinstance(body, dict) and "messages" in body:
                results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
                yield from (result for result in results if isinstance(result, str) and len(result.encode()) >= 1024)
            elif text:
                yield text


def report(groups, o200k):
    print(f"{'':24}{'texts':>6}{'in 10%':>8}{'in 15%':>8}{'lowest':>8}{'median':>8}{'highest':>8}{'MB/s':>8}")
    for name, texts in groups.items():
        start = time.process_time()
        estimates = [estimate(text) for text in texts]
        speed = sum(len(text.encode(errors="replace")) for text in texts) / (time.process_time() - start) / 1e6
        errors = [guess / len(o200k.encode_ordinary(text)) - 1 for guess, text in zip(estimates, texts, strict=True)]
        shares = [statistics.fmean(abs(error) <= limit for error in errors) for limit in (0.10, 0.15)]
        spread = min(errors), statistics.median(errors), max(errors)
        print(f"{name[-23:]:24}{len(texts):6}", *(f"{x:7.1%}" for x in shares), *(f"{x:+7.0%}" for x in spread), end="")
        print(f"{speed:8.0f}")
    source = Path(argparse.__file__).read_text()[20_000:] * 200
    for size in (30, 300, 2000, 16_000, 10_000_000):
        timer = timeit.Timer(lambda text=source[:size]: estimate(text), timer=time.process_time)
        print(f"{size:>10,} characters of Python: {min(timer.repeat(9, 200)) / 200 * 1e6:.1f} µs")


def features(text):
    """How often each cost applies to the text, and the tokens that need no fitted cost."""
    text, run_cost = estimator.without_long_runs(text)
    data = text.encode(errors="surrogatepass")
    counts = Counter(pairs_of(data))
    counts.update(script_of(character) for character in text if not character.isascii())
    shapes = data.translate(estimator.SHAPE_OF_BYTE)
    counts.update({name: shapes.count(shape) for name, shape in weights.SHAPES.items()})
    return counts, run_cost / 100


def token_starts(text, o200k):
    """For each cost, how often it applies and how often a token really starts there."""
    seen, starts = Counter(), Counter()
    text, offsets = o200k.decode_with_offsets(o200k.encode_ordinary(text))
    starts_at = Counter(offsets)
    kinds = [int(chr(KIND_OF_BYTE[min(ord(character), 128)]), 16) for character in "\n" + text]
    for place, character in enumerate(text):
        key = kinds[place] * 16 + kinds[place + 1] if character.isascii() else script_of(character)
        seen[key] += 1
        starts[key] += starts_at[place]
    return seen, starts


def fit(groups, o200k):
    """Least squares on the relative error, drawn towards what each cost means so that it carries over to new text."""
    import numpy

    rows, seen, starts = [], Counter(), Counter()
    for texts in groups.values():
        for text in texts:
            for total, more in zip((seen, starts), token_starts(text, o200k), strict=True):
                total.update(more)
            (counts, known), tokens = features(text), len(o200k.encode_ordinary(text))
            rows.append((counts, tokens * 1.01 - known, len(texts) ** -0.25 / tokens))  # too high is the safer side
    scripts = sorted(key for key in seen if isinstance(key, str))
    keys = [*range(256), *weights.SHAPES, *scripts]
    # A non-ASCII character is paid for by its script, not by the pair that it ends.
    prior = numpy.array([0 if key in range(15, 256, 16) else (starts[key] + 1) / (seen[key] + 1) for key in keys])
    pull = numpy.array([0.01] * 255 + [1e9] + [1e-5] * len(weights.SHAPES) + [0.1] * len(scripts))
    design = numpy.array([[counts[key] * weight for key in keys] for counts, _, weight in rows])
    gram = design.T @ design + numpy.diag(pull)
    goal = design.T @ [tokens * weight for _, tokens, weight in rows] + pull * prior
    costs = prior.copy()
    for sweep in range(3000):  # coordinate descent, since costs are bounded and end as whole hundredths
        for i in range(len(keys)):
            cost = costs[i] + (goal[i] - gram[i] @ costs) / gram[i, i]
            cost = min(max(cost, prior[i] / 2), 2.55 if i < 256 else 4)  # a pair's cost must fit in a byte
            costs[i] = cost if sweep < 2990 else round(cost, 2)
    found = {key: round(cost * 100) for key, cost in zip(keys, costs, strict=True)}
    print("PAIRS = {")
    for row, name in enumerate(weights.KINDS):
        print(f"    {json.dumps(name) + ':':16}({', '.join(f'{found[row * 16 + n]:3}' for n in range(16))}),")
    shape_costs = json.dumps({name: found[name] for name in weights.SHAPES})
    print("}", "# fmt: on\n", f"SHAPE_COSTS = {shape_costs}\n", "SCRIPT_COSTS = {", sep="\n")
    print(*(f'    "{name}": {found[name]},' for name in sorted(scripts, key=found.get)), "}", sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--fit", action="store_true")
    options = parser.parse_args()
    groups = {str(path): list(dict.fromkeys(read_texts(path))) for path in options.paths}
    if empty := [name for name, texts in groups.items() if not texts]:
        parser.error(f"no texts in {', '.join(empty)}")
    for seed in range(16):
        for name, text in generate(f"{options.fit} {seed}").items():
            groups.setdefault(name, []).append(text)
    (fit if options.fit else report)(groups, tiktoken.get_encoding("o200k_base"))


if __name__ == "__main__":
    main()
