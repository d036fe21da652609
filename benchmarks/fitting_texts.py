"""The texts that benchmarks/fit_tokens.py fits on. None of them is scored by benchmarks/unusual_text.py."""

import json
import random
import re
import string

import wordfreq

from . import tokens, unusual_text
from .unusual_text import WIDELY_USED, pieces

PIECE = 1000  # characters
ORDINARY_PIECE = 2000
DISGUISED_PIECE = 700
MOST_PIECES = 3  # of one message or file, so that no large one has too much say
TABLES = 12_000  # so that each separator is seen beside each sort of value
HARDEST = (
    *("one separator for all spaces", "one sign before each word", "one affix on every word"),
    *("words cut short", "babble of triples", "babble of four characters"),
)


def gather(locales, paths):
    """Sort of text -> texts."""
    rng = random.Random(0)
    scored = unusual_text.read_languages(locales)
    languages = {name: unscored(name, locales, scored[name], rng) for name in scored}
    english = pieces(everyday("en", 250_000, rng), PIECE)
    ordinary = [text for path in paths for text in from_path(path)]
    long_ones = [text[:PIECE] for text in ordinary if len(text) > PIECE]
    prose = [text for text in long_ones if len(re.findall(r"\bthe\b", text)) > 5]

    unusual = [
        text
        for groups in unusual_text.fitted_lists(locales, scored).values()
        for texts in groups.values()
        for text in texts[::2]
    ]
    unusual += [text[:PIECE] for seed in range(24) for text in unusual_text.generate(f"fit {seed}").values()]
    for name, texts in (languages | {"en": english + rng.sample(prose, min(len(prose), len(english)))}).items():
        unusual += made_from(name, texts, rng)
    unusual += [repeated_nonsense(rng) for _ in range(3000)]
    unusual += [unusual_text.toned_syllables(f"fit {seed}")[:PIECE] for seed in range(600)]

    generated = [text for seed in range(16) for text in tokens.generate(f"fit {seed}").values()]
    generated += [sign * length for sign in "─━═█░…中" for length in (40, 200, 1000)]
    cells = wordfreq.top_n_list("en", 3000)
    return {
        "ordinary": ordinary + english + [laid_out(text, rng) for text in rng.choices(long_ones, k=1500)],
        "generated": generated,
        "usual rows": [tokens.usual_rows(f"fit {seed}")[:PIECE] for seed in range(2000)],
        "filler": [f"{word} " * 60 for word in wordfreq.top_n_list("en", 1500)],
        "widely used": [text for name in WIDELY_USED for text in languages[name]],
        "language": [text for name, texts in languages.items() if name not in WIDELY_USED for text in texts],
        "unusual": unusual,
        "table": [unusual_text.table(f"fit {seed}", cells)[:PIECE] for seed in range(TABLES)],
    }


# English and code


def from_path(path):
    texts = tokens.read_texts(path, all_texts)
    return list(dict.fromkeys(piece for text in texts for piece in pieces(text, ORDINARY_PIECE)[:MOST_PIECES]))


def all_texts(message):
    arguments = [call["function"]["arguments"] for call in message.get("tool_calls") or []]
    return [text for text in (message.get("content"), *arguments) if isinstance(text, str)]


def laid_out(text, rng):
    """As tools show it: quoted, numbered, escaped or with other white space."""
    if rng.random() < 0.3:
        return rng.choice([json.dumps(text), json.dumps(text), text.replace("\n", "\r\n"), text.replace("    ", "\t")])
    margin = rng.choice(["> ", "+", "- ", "# ", "// ", "| ", "    ", "{}: ", "{:6}\t", "{:4} | "])
    return "\n".join(margin.format(number) + line for number, line in enumerate(text.split("\n"), rng.randrange(300)))


# Other languages


def unscored(name, locales, scored, rng):
    """Sentences from its catalogues, which speak only of software, and everyday words."""
    sentences = list(dict.fromkeys(" ".join(each.split()) for each in unusual_text.sentences_of(locales / name)))
    rng.shuffle(sentences)
    held_out = " ".join(scored[1::2])
    sentence_count, word_count = (3000, 25_000) if name in WIDELY_USED else (900, 4000)
    software = " ".join(sentence for sentence in sentences[:sentence_count] if sentence not in held_out)
    return pieces(software, PIECE) + pieces(everyday(name, word_count, rng), PIECE)


def frequencies_of(name):
    """From Robyn Speer's wordfreq. Empty if it has none."""
    code = name.split("_")[0]
    if code not in wordfreq.available_languages() or name in ("ko", "zh_TW"):  # split or spelt in another way
        return {}
    return wordfreq.get_frequency_dict(code)


def everyday(name, count, rng):
    frequencies = frequencies_of(name)
    words = rng.choices(list(frequencies), list(frequencies.values()), k=count) if frequencies else []
    text = ("" if name.startswith(("ja", "zh")) else " ").join(words)
    return re.sub(r"σ\b", "ς", text)


# Unusual text


def made_from(name, texts, rng):
    """A language in every disguise, and lists of its rare words. The better it is known, the more of them it takes."""
    count = 7 if name in WIDELY_USED else 2
    if name == "en":
        count = 60
    texts = [text for text in texts if len(text.split()) > 3]
    disguises = unusual_text.FITTED_DISGUISES
    disguises = [*disguises.values(), *[disguises[kind] for kind in HARDEST] * 3]
    made = [disguise(text)[:DISGUISED_PIECE] for disguise in disguises if texts for text in rng.choices(texts, k=count)]
    words = list(frequencies_of(name))[:60_000]
    return made + [rng.choice("  \n").join(rng.sample(words, 120)) for _ in range(count) if words]


def repeated_nonsense(rng):
    alphabet = rng.choice([string.ascii_lowercase + "  ,."] * 5 + [string.printable, "абвгдежзиклмнопрстуя  "])
    return "".join(rng.choices(alphabet, k=rng.randint(2, 12))) * 20
