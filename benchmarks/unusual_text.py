"""The token estimator against o200k, on text that is unlike English and code.

    python -m benchmarks.unusual_text [LOCALES]

LOCALES is a folder of gettext catalogues, by default /usr/share/locale. The texts here are not those that
benchmarks/fit_tokens.py takes, and it has never seen the kinds that are not marked as fitted. Names need faker.
"""

import argparse
import bisect
import codecs
import collections
import gettext
import inspect
import json
import logging
import random
import re
import statistics
import string
import tempfile
import textwrap
import unicodedata
import urllib.parse
from itertools import pairwise
from pathlib import Path

import tiktoken

from resultstore import ContextOverflow, Session
from resultstore.tokens import estimate

LENGTH = 2500
ENGLISH = " ".join(" ".join(inspect.getdoc(module) for module in (argparse, gettext, random, re, statistics)).split())
WIDELY_USED = (
    *("de", "es", "fr", "id", "it", "nl", "pl", "pt_BR", "tr", "vi"),
    *("ar", "bn", "el", "hi", "ja", "ko", "ru", "ta", "th", "uk", "zh_CN"),
)
WRONG_DECODINGS = [("utf-8", "cp1252"), ("utf-8", "latin-1"), ("utf-8", "cp1251"), ("utf-8", "mac-roman")]
LEGACY_DECODINGS = [("cp1251", "latin-1"), ("koi8-r", "cp1251")]
NAME_LOCALES = (
    *("cs_CZ", "de_DE", "en_IN", "en_US", "fi_FI", "hu_HU", "id_ID", "it_IT", "lt_LT", "pl_PL", "tr_TR", "vi_VN"),
    *("ar_AA", "bn_BD", "el_GR", "fa_IR", "he_IL", "hi_IN", "hy_AM", "ja_JP", "ka_GE", "ko_KR", "ru_RU", "ta_IN"),
    *("th_TH", "uk_UA", "zh_CN", "zh_TW"),
)
SHORT_WORDS = re.findall(r"\b[a-z]{2,8}\b", ENGLISH)
FLAGS = ("true", "false", "yes", "no", "null", "none", "nan", "n/a", "ok", "on", "off", "pass", "fail")
MARKS = "✓✔✗✘×•○●■□–—★☆→←↑↓✅❌"
TONES = "\u0304\u0301\u030c\u0300"  # macron, acute, caron and grave
WINDOW = 8000  # small, so that a conversation compacts several times


def generate(seed):
    """One text of each unusual kind."""
    rng = random.Random(seed)

    def draw(alphabet, count=LENGTH):
        return "".join(rng.choices(alphabet, k=count))

    def between(first, last):
        return draw([chr(code) for code in range(first, last + 1)], LENGTH // 2)

    def rows(text, width=70, separator="\n"):
        return separator.join(text[start : start + width] for start in range(0, len(text), width))

    def strokes(alphabet, longest):
        return rows("".join(rng.choice(alphabet) * rng.randint(1, longest) for _ in range(LENGTH // 3)))

    def words(make):
        return " ".join(make() for _ in range(LENGTH // 7))

    start = rng.randrange(len(ENGLISH) - LENGTH)
    english = ENGLISH[start : start + LENGTH]
    syllables = [consonant + vowel for consonant in "bdfghklmnprstv" for vowel in "aeiou"]
    return {
        "DNA": rows(draw("ACGT"), rng.choice([20, 60, LENGTH])),
        "DNA in lower case": rows(draw("acgt"), rng.choice([60, LENGTH])),
        "DNA in tens": rows(draw("acgt"), 10, " "),
        "protein": rows(draw("AAACDDEEFGGHIIKKLLLMNPQRRSSTTVVWY"), 60),
        "ROT13": codecs.encode(english, "rot13"),
        "reversed English": english[::-1],
        "scrambled words": " ".join("".join(rng.sample(word, len(word))) for word in english.split()),
        "English in capitals": english.upper(),
        "English without vowels": re.sub("[aeiou]", "", english),
        "English in mixed case": "".join(rng.choice([letter, letter.upper()]) for letter in english),
        "made-up words": words(lambda: draw(syllables, rng.randint(2, 5))),
        "random words": words(lambda: draw(string.ascii_lowercase, rng.randint(2, 9))),
        "common letters": draw("etaoinsr "),
        "vowels": draw("aeiou"),
        "shaded art": rows(draw(" .:-=+*#%@")),
        "art in strokes": strokes(" .:-=+*#%@", 6),
        "art in letters": strokes(" .oO08MWN", 4),
        "line art": rows(draw("    /\\||___()")),
        "fine art": rows(draw(".,'`\"-_;:")),
        "maze": rows(draw(rng.choice(["#.", "# ", "*.", "#.."]))),
        "game board": rows(draw("XO."), 20),
        "Morse code": words(lambda: draw(".-", rng.randint(1, 4))),
        "Brainfuck": draw("+-<>[].,"),
        "brackets": draw(rng.choice(["()", "()[]{}"])),
        "punctuation": draw(string.punctuation),
        "control characters": draw([chr(code) for code in range(32)]),
        "UTF-16 as Latin-1": english[: LENGTH // 2].encode("utf-16-le").decode("latin-1"),
        "bytes as Latin-1": rng.randbytes(LENGTH).decode("latin-1"),
        "bytes as UTF-8": rng.randbytes(LENGTH).decode(errors="replace"),
        "random accented letters": between(0xC0, 0x17F),
        "random Vietnamese": between(0x1EA0, 0x1EF9),
        "random Greek": between(0x3B1, 0x3C9),
        "random Cyrillic": between(0x410, 0x44F),
        "random Hebrew": between(0x5D0, 0x5EA),
        "random Arabic": between(0x621, 0x64A),
        "random Devanagari": between(0x905, 0x939),
        "random Georgian": between(0x10D0, 0x10F0),
        "random Armenian": between(0x561, 0x586),
        "random kana": between(0x3041, 0x3093),
        "random Cyrillic words": words(lambda: draw([chr(code) for code in range(0x430, 0x450)], rng.randint(2, 9))),
        "random Thai": between(0xE01, 0xE2E),
        "art in blocks": rows(draw(rng.choice(["█▓▒░", "█▓▒░ ▀▄"]))),
    }


def table(seed, words=SHORT_WORDS):
    """Rows of a few short values, with any separator and quotes: a text that is mostly signs."""
    rng = random.Random(seed)
    choices = rng.choice([words, words, FLAGS, string.ascii_letters, string.digits, string.punctuation, MARKS])
    case = rng.choice([str.lower, str.title, str.upper])
    values = [case(rng.choice(choices)) for _ in range(rng.randint(2, 8))]
    values += [""] * rng.choice([0, 0, 0, 1, 1, 20])
    separator = rng.choice([*string.punctuation, *",;|\t" * 4, "", " ", ", ", "; ", " | "])
    cell = rng.choice(["{}", "{}", "{}", '"{}"', '"{}"', "'{}'", "[{}]"])
    columns = rng.randint(2, 16)
    rows = (separator.join(map(cell.format, rng.choices(values, k=columns))) for _ in range(LENGTH // columns))
    return "\n".join(rows)[:LENGTH]


def toned_syllables(seed):
    """As in pinyin and other transcriptions: short words, each with an accent that cuts it in two."""
    rng = random.Random(seed)

    def syllable():
        start = rng.choice([*"bcdfghjklmnpqrstwxyz", "ch", "sh", "zh"]) + rng.choice(["", "", "", "i", "u"])
        vowel = unicodedata.normalize("NFC", rng.choice("aeiou") + rng.choice(TONES))
        return start + vowel + rng.choice(["", "", "n", "ng", "i", "o", "u"])

    words = ["".join(syllable() for _ in range(rng.choice([1, 1, 2]))) for _ in range(rng.choice([10, 100]))]
    return " ".join(rng.choices(words, k=LENGTH))[:LENGTH]


def read_languages(folder):
    """A few texts in each language, made of the sentences in its catalogues."""
    languages = {}
    for locale in sorted(path for path in folder.iterdir() if "@" not in path.name):
        text = " ".join(sentences_of(locale))
        stretches = textwrap.wrap(text[: 200 * LENGTH], LENGTH)[:-1]
        if len(stretches) >= 2:
            languages[locale.name] = random.Random(0).sample(
                stretches, min(len(stretches), 40 if locale.name in WIDELY_USED else 10)
            )
    return languages


def foreign_names(folder, languages, catalogue):
    """Lists from an ISO standard: they are spelt as a language is, but are not its words."""
    rng = random.Random(0)
    groups = {}
    for language in languages:
        names = _translations(folder / language / "LC_MESSAGES" / f"{catalogue}.mo")
        if len(names) >= 80:
            groups[language] = [separator.join(rng.sample(names, 80)) for separator in ("\n", "\n", ", ", " ")]
    return groups


def made_up(field):
    """Lists of people's names or addresses."""
    from faker import Faker

    Faker.seed(0)
    makers = {locale: getattr(Faker(locale), field) for locale in NAME_LOCALES}
    return {locale: ["\n".join(make() for _ in range(80)) for _ in range(4)] for locale, make in makers.items()}


def sentences_of(locale):
    files = [file for file in sorted(locale.rglob("*.mo")) if not file.name.startswith(("iso_", "xkeyboard"))]
    return [text for file in files for text in _translations(file) if len(text) > 25 and not re.search("%|--|  ", text)]


def _translations(file):
    try:
        with file.open("rb") as stream:
            catalogue = gettext.GNUTranslations(stream)._catalog
    except (OSError, ValueError, LookupError):
        return []
    return [text for original, text in catalogue.items() if original and text != original]


def mangled(languages):
    """Real text in capitals, or read in the wrong encoding."""
    groups = {f"{name} in capitals": [text.upper() for text in languages[name][:10]] for name in ("de", "el", "ru")}
    for name in ("ar", "de", "el", "ja", "ru", "zh_CN"):
        for written, read in WRONG_DECODINGS + (LEGACY_DECODINGS if name == "ru" else []):
            texts = [
                text[: LENGTH // 2].encode(written, "ignore").decode(read, "replace") for text in languages[name][:10]
            ]
            groups[f"{name} in {written} as {read}"] = texts
    return groups


def shuffle(text):
    return "".join(random.Random(text).sample(text, len(text)))


def alphabet_of(text):
    """With the vowel signs of Indic scripts, which are no letters to Python."""
    return "".join(sorted({sign for sign in text.lower() if sign.isalpha() or "\u0900" <= sign < "\u1800"}))


def encipher(text):
    alphabet = alphabet_of(text)
    return text.translate(str.maketrans(alphabet, shuffle(alphabet)))


def shift(text):
    alphabet = alphabet_of(text)
    return text.translate(str.maketrans(alphabet, alphabet[3:] + alphabet[:3]))


def babble(text, memory=1):
    """Each character follows the few before it as it does somewhere in the text."""
    rng = random.Random(text)
    ring = text + text[:memory]
    followers = collections.defaultdict(list)
    for start in range(len(text)):
        followers[ring[start : start + memory]].append(ring[start + memory])
    written = text[:memory]
    for _ in text:
        written += rng.choice(followers[written[-memory:]])
    return written


def word_by_word(change):
    return lambda text: " ".join(map(change, text.split()))


def with_one_separator(text):
    separators = [*string.punctuation, "\t", "\t", "\n", "\r\n", "  ", ", ", "; ", " | "]
    return random.Random(text).choice(separators).join(text.split())


def with_one_affix(text):
    rng = random.Random(text)
    affix = rng.choice(text.split())[:3]
    return " ".join(rng.choice([word + affix, affix + word]) for word in text.split())


def with_one_sign(text):
    sign = random.Random(text).choice("##@$%&*+-./:_~")
    return " ".join(sign + word for word in text.split())


def cut_short(text):
    length = random.Random(text).randint(4, 7)
    return " ".join(word[:length] for word in text.split())


def spliced(text):
    """The first half of each word with the second half of the next."""
    return " ".join(word[: len(word) // 2] + after[len(after) // 2 :] for word, after in pairwise(text.split()))


def with_typos(text):
    rng = random.Random(text)
    return "".join(rng.choice(text) if rng.random() < 0.1 else character for character in text)


FITTED_DISGUISES = {
    "shuffled": shuffle,
    "enciphered": encipher,
    "reversed": lambda text: text[::-1],
    "each word shuffled": word_by_word(shuffle),
    "babble": babble,
    "in capitals": str.upper,
    "a word on each line": lambda text: "\n".join(text.split()),
    "letters drawn evenly": lambda text: "".join(random.Random(text).choices(alphabet_of(text), k=len(text))),
    "without spaces": lambda text: text.replace(" ", ""),
    "spaced out": " ".join,
    "snake_case": lambda text: text.replace(" ", "_"),
    "kebab-case": lambda text: text.replace(" ", "-"),
    "one separator for all spaces": with_one_separator,
    "a JSON list of words": lambda text: json.dumps(text.split(), ensure_ascii=False),
    "Caesar's cipher": shift,
    "100 shuffled, repeated": lambda text: shuffle(text)[:100] * 25,
    "real and shuffled lines in turns": lambda text: "".join(line + shuffle(line) for line in textwrap.wrap(text, 80)),
    "every other character": lambda text: text[::2],
    "a typo in ten characters": with_typos,
    "decomposed, without vowels": lambda text: re.sub("[aeiouаеиоуя]", "", unicodedata.normalize("NFD", text)),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "each word doubled up": word_by_word(lambda word: word + word),
    "each word capitalised": str.title,
    "each word's letters sorted": word_by_word(lambda word: "".join(sorted(word))),
    "each word without its first letter": word_by_word(lambda word: word[1:]),
    "one affix on every word": with_one_affix,
    "babble of triples": lambda text: babble(text, memory=2),
    "spliced words": spliced,
    "Pig Latin": word_by_word(lambda word: word[1:] + word[0] + "ay"),
    "CamelCase": lambda text: text.title().replace(" ", ""),
    "digits for letters": lambda text: text.translate(str.maketrans("aeos", "4305")),
    "vowels exchanged": lambda text: text.translate(str.maketrans("aeiouаеио", "eiouaеиоа")),
    "inner letters shuffled": word_by_word(lambda word: word[0] + shuffle(word[1:-1]) + word[1:][-1:]),
    "halves exchanged": word_by_word(lambda word: word[len(word) // 2 :] + word[: len(word) // 2]),
    "words cut short": cut_short,
    "stuttered": word_by_word(lambda word: f"{word[:2]}-{word}"),
    "Latin endings": word_by_word(lambda word: word + ("us", "orum", "ibus", "ae")[len(word) % 4]),
    "long words only": lambda text: " ".join(word for word in text.split() if len(word) > 7) or text,
    "spaces in the wrong places": lambda text: " ".join(pieces(text.replace(" ", ""), 6)),
    "wrapped inside words": lambda text: "\n".join(pieces(text, 11)),
    "one sign before each word": with_one_sign,
    "mail addresses": lambda text: "\n".join(f"{one}.{two}@{two}{one}.com" for one, two in pairwise(text.split())),
    "each word in a tag": word_by_word(lambda word: f"<w>{word}</w>"),
    "percent-encoded": urllib.parse.quote,
    "without accents": lambda text: re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)),
    "Cyrillic look-alikes": lambda text: text.translate(str.maketrans("aeopcаеорс", "аеорсaeopc")),
    "soft hyphens": word_by_word(lambda word: "\u00ad".join(pieces(word, 3))),
    "babble of four characters": lambda text: babble(text, memory=3),
}
# The fit never sees these. Whoever tunes the estimator by them should move them up, and make up others.
UNSEEN_DISGUISES = {
    "neighbours exchanged in words": word_by_word(lambda word: word[:1] + word[2:3] + word[1:2] + word[3:]),
    "last letter doubled": word_by_word(lambda word: word + word[-1]),
    "middle letter dropped": word_by_word(lambda word: word[: len(word) // 2] + word[len(word) // 2 + 1 :]),
    "last letter dropped": word_by_word(lambda word: word[:-1]),
    "Ubbi Dubbi": lambda text: re.sub("([aeiouаеиоу]+)", r"ub\1", text),
    "voiced and voiceless exchanged": lambda text: text.translate(str.maketrans("bdgvptkfбдгптк", "ptkfbdgvпткбдг")),
    "every other space dropped": lambda text: re.sub(r"(\S+) (\S+ )", r"\1\2", text),
    "vocabulary in order": lambda text: " ".join(sorted(set(text.lower().split()))),
    "words in reverse order": lambda text: " ".join(reversed(text.split())),
    "every other word in capitals": lambda text: re.sub(r"(\S+ )(\S+ )", lambda two: two[1] + two[2].upper(), text),
    "numbered words": lambda text: " ".join(f"{word}{number}" for number, word in enumerate(text.split())),
    "file paths": lambda text: re.sub(r"(\S+) (\S+) (\S+) ", r"/\1/\2_\3.txt\n", text),
    "a query string": lambda text: re.sub(r"(\S+) (\S+) ", r"\1=\2&", text),
    "words in brackets": word_by_word(lambda word: f"[{word}]"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "HTML entities": lambda text: text.encode("ascii", "xmlcharrefreplace").decode(),
}


def disguised(languages, disguise):
    return {name: [disguise(text) for text in texts[:4]] for name, texts in languages.items()}


def by_kind(make):
    groups = {}
    for seed in range(16):
        for name, text in make(seed).items():
            groups.setdefault(name, []).append(text)
    return groups


def fitted_kinds(folder, languages):
    """Kind -> group -> texts."""
    kinds = {name: disguised(languages, disguise) for name, disguise in FITTED_DISGUISES.items()}
    for kind, make, groups in (("tables", table, 300), ("toned syllables", toned_syllables, 100)):
        kinds[kind] = {f"seed {seed}": [make(seed)] * 2 for seed in range(groups)}  # every other text is scored
    return kinds | fitted_lists(folder, languages)


def fitted_lists(folder, languages):
    """The fit takes every other text of these, and the report the rest."""
    kinds = {"names of people": made_up("name")}
    kinds["names of countries"] = foreign_names(folder, languages, "iso_3166-1")
    kinds["names of regions"] = foreign_names(folder, languages, "iso_3166-2")
    kinds["mis-decoded"] = mangled(languages)
    kinds["generated"] = by_kind(generate)
    return kinds


def unseen_kinds(folder, languages):
    kinds = {name: disguised(languages, disguise) for name, disguise in UNSEEN_DISGUISES.items()}
    kinds["names of languages"] = foreign_names(folder, languages, "iso_639-2")
    return kinds | {field.replace("_", " "): made_up(field) for field in ("address", "company", "user_name", "job")}


def pieces(text, length):
    return [text[start : start + length] for start in range(0, len(text), length)]


def error(texts, count):
    return sum(map(estimate, texts)) / sum(map(count, texts)) - 1


def report_errors(kinds, count):
    """The margin of 15% covers an estimate that is 13% low."""
    print("| Text | Groups | Over 13% low | Lowest | Middle | Highest | Lowest, in pieces of 60 characters |")
    print("|---|---|---|---|---|---|---|")
    for kind, groups in kinds.items():
        errors = sorted((error(texts[1::2], count), name) for name, texts in groups.items())
        short = min((error(pieces(texts[1], 60), count), name) for name, texts in groups.items())
        too_low = sum(value < -0.13 for value, _ in errors)
        middle = statistics.median(value for value, _ in errors)
        lowest, highest, short = (f"{value:+.0%}, {name}" for value, name in (errors[0], errors[-1], short))
        print(f"| {kind} | {len(groups)} | {too_low} | {lowest} | {middle:+.0%} | {highest} | {short} |")


def fullest_request(texts, count, window=WINDOW):
    """The largest request of a conversation in these texts, as a share of the window. No usage is recorded."""
    with tempfile.TemporaryDirectory() as root:
        session = Session(root=root, window=window)
        messages = []
        sizes = {}
        fullest = written = 0
        while written < 1.5 * window:
            for role in ("assistant", "user"):
                text = texts[len(messages) % len(texts)]
                messages.append({"role": role, "content": text})
                written += count(text)
            request = [message["content"] for message in session.prepare(messages)]
            sizes.update({text: count(text) + 4 for text in request if text not in sizes})
            fullest = max(fullest, sum(sizes[text] for text in request))
    return fullest / window


def prompt_of(texts, length):
    text = " ".join(texts)
    return (text * (length // len(text) + 1))[:length]


def largest_instructions(texts, count):
    """The largest system prompt that is not refused, as a share of the window."""

    def is_refused(length):
        messages = [{"role": "system", "content": prompt_of(texts, length)}, {"role": "user", "content": "Hello"}]
        try:
            session.prepare(messages)
        except ContextOverflow:
            return True
        return False

    with tempfile.TemporaryDirectory() as root:
        session = Session(root=root, window=WINDOW)
        longest = bisect.bisect_left(range(20 * WINDOW), True, key=is_refused) - 1
    return count(prompt_of(texts, longest)) / WINDOW


def lowest_three(groups, count):
    return sorted(groups, key=lambda texts: error(texts, count))[:3]


def report_requests(kinds, count):
    """Of each kind, the three groups whose estimate is lowest go through `Session.prepare`."""
    print("| Text | Fullest request | Largest system prompts |")
    print("|---|---|---|")
    for kind, groups in kinds.items():
        scored = [" ".join(texts[1::2]) for texts in groups.values()]
        conversations = lowest_three([pieces(text, 300) for text in scored], count)
        prompts = lowest_three([[prompt_of([text], 3 * WINDOW)] for text in scored], count)
        fullest = max(fullest_request(texts, count) for texts in conversations)
        instructions = sorted((largest_instructions(texts, count) for texts in prompts), reverse=True)
        print(f"| {kind} | {fullest:.0%} | {', '.join(f'{share:.0%}' for share in instructions)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("locales", nargs="?", type=Path, default=Path("/usr/share/locale"))
    folder = parser.parse_args().locales
    logging.getLogger("resultstore").setLevel(logging.ERROR)
    o200k = tiktoken.get_encoding("o200k_base")

    def count(text):
        return len(o200k.encode_ordinary(text))

    languages = read_languages(folder) | {"en": pieces(ENGLISH, LENGTH)}
    fitted = {f"{kind} (fitted)": groups for kind, groups in fitted_kinds(folder, languages).items()}
    kinds = {"real text (fitted)": languages} | fitted | unseen_kinds(folder, languages)
    report_errors(kinds, count)
    print()
    report_requests(kinds | {name: {name: languages[name]} for name in WIDELY_USED}, count)


if __name__ == "__main__":
    main()
