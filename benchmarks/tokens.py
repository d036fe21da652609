"""The token estimator against o200k: accuracy and speed.

    python benchmarks/tokens.py [PATH...]

A path is a file or a folder. A Chat Completions transcript (.json or .json.xz) gives its tool results of 1 KB or
more; any other file is one text. Generated texts are always included, with other seeds than were fitted.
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
from pathlib import Path

import tiktoken

from resultstore.tokens.estimator import estimate, forget_costs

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


def usual_rows(seed):
    """An export with a common separator, or a test runner's progress. These are too common to count high."""
    rng = random.Random(seed)
    if rng.random() < 0.15:
        marks = "." * rng.choice([3, 20, 200]) + rng.choice(["sF", "sxFE"])
        return "".join(f"{''.join(rng.choices(marks, k=72))} [{done:3}%]\n" for done in range(4, 100, 7))
    makers = [
        lambda: rng.choice(WORDS),
        lambda: " ".join(rng.sample(WORDS, 2)).title(),
        lambda: str(rng.randrange(1000)),
        lambda: f"{rng.randrange(100)}%",
        lambda: f"{rng.random():.2f}",
        lambda: rng.choice(["x", "", ""]),
    ]
    columns = rng.choices(makers, k=rng.randint(4, 20))
    filled = rng.choice([1, 1, 0.5, 0.15])
    rows = [[make() if rng.random() < filled else "" for make in columns] for _ in range(30)]
    if rng.random() < 0.2:
        return json.dumps(rows, separators=(",", ":"))
    separator, quote = rng.choice(",,,;\t"), rng.choice(["", "", '"'])
    return "\n".join(separator.join(quote + cell + quote for cell in row) for row in rows)


def long_results(message):
    content = message.get("content")
    is_long = isinstance(content, str) and len(content.encode()) >= 1024
    return [content] if is_long and message["role"] == "tool" else []


def read_texts(path, texts_of=long_results):
    """`texts_of` picks from a transcript's message."""
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            data = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
            text = data.decode(errors="replace")
            body = json.loads(text) if ".json" in file.suffixes else None
            if isinstance(body, dict) and "messages" in body:
                for message in body["messages"]:
                    yield from texts_of(message)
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
        timer = timeit.Timer(lambda text=source[:size]: (forget_costs(), estimate(text)), timer=time.process_time)
        print(f"{size:>10,} characters of Python: {min(timer.repeat(9, 200)) / 200 * 1e6:.1f} µs")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path)
    options = parser.parse_args()
    groups = {str(path): list(dict.fromkeys(read_texts(path))) for path in options.paths}
    if empty := [name for name, texts in groups.items() if not texts]:
        parser.error(f"no texts in {', '.join(empty)}")
    for seed in range(16):
        for name, text in generate(f"report {seed}").items():
            groups.setdefault(name, []).append(text)
    groups["usual rows"] = [usual_rows(seed) for seed in range(300)]
    report(groups, tiktoken.get_encoding("o200k_base"))


if __name__ == "__main__":
    main()
