"""How a text is spelled for the index, and what a query looks for in it. A query is only ever text."""

import json
import re
import unicodedata
from itertools import pairwise
from typing import NamedTuple

MAX_WORDS = 40  # of a query; each costs a look-up

# Thai, Lao, Burmese, Khmer, kana, Han and Hangul. Spaces do not set their words apart, so each character is a token.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_HAN = re.compile("[\u3400-\u9fff]")
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0970-\u0dff])"  # \w lacks the vowel signs of India
_WORD = re.compile(f"{_LETTER}+")
_COMPOUND = re.compile(rf"_*+{_LETTER}+(?:[-_./:@,\\]+{_LETTER}+)*_*")
_MARK_OF_IDENTIFIER = re.compile(r"[\d_./:@\\]|[a-z][A-Z]")
_SHORTEST_IDENTIFIER = 3  # characters
_HUMP = re.compile(r"[A-Z](?<=[a-z][A-Z])")  # the capital comes first, because `re` then skips ahead to it
_ESCAPED_CHARACTERS = re.compile(r"(?:\\u(?!00[01])[0-9a-fA-F]{4})+")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_VOWEL_POINTS = re.compile("[\u0591-\u05c7\u064b-\u065f]")  # Hebrew and Arabic are written with and without them
# The index drops the accents of Latin letters only.
_ACCENTED = dict(zip("άέήίϊΐόύϋΰώё", "αεηιιιουυυωе", strict=True))
# It is joined to its noun. A noun may start with the same letters, and folding twice must change nothing.
_ARABIC_ARTICLE = r"ال(?<!\wال)(?:ال)*(?=\w{3})"
_ACCENT_OR_ARTICLE = re.compile(rf"[{''.join(_ACCENTED)}]|{_ARABIC_ARTICLE}")
_WHOLE_NUMBER = re.compile(r"[1-9][0-9]{3,11}")
_GROUPED_NUMBER = re.compile(r"(?<![\d.,])[1-9][0-9]{0,2}(?:[.,][0-9]{3})+(?!\d)")
_QUOTES = "\"'`“”„«»?？¿ "

# The index stems only English. In any language, a word's forms mostly share its first letters.
_SHORTEST_ROOT = 4  # letters; a shorter start is shared by unrelated words
_ROOT_SHARE = 0.7  # of a word; its ending is seldom longer than the rest

# Words that make a sentence a question. They are rare in logs and data, so they would pass for important.
_FILLER_BY_LANGUAGE = {
    "en": "a about after already also an and any are as at be been before being but by can could d did do does for "
    "from had has have he her him his how i if in into is it its ll many me much my of on or our s she should so t "
    "than that the their them then there these they this those to us ve was we were what when where whether which who "
    "whom whose why will with would you your",
    "de": "das dem den der des die ein eine hat ich im ist mit sind und von wann war warum welche welchem welchen "
    "welcher welches wer wie wir wird wo wurde wurden zu",
    "es": "cuál cuándo cuánto cómo de del dónde el en es la las los por qué quién un una",
    "fr": "ce combien comment du est le les où pourquoi quand que quel quelle qui une",
    "ru": "в где и как какая какой когда кто на почему сколько что",
    "zh": "什么 怎么 多少 哪里 哪个 是什",
}
_FILLER = frozenset(" ".join(_FILLER_BY_LANGUAGE.values()).split())

# "Did she buy" is answered by "I bought", which no stemmer sees.
_IRREGULAR_VERBS = (
    "become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught, "
    "choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, feel felt, find found, "
    "fly flew flown, forget forgot forgotten, get got, give gave given, go went gone, grow grew grown, hear heard, "
    "hold held, keep kept, know knew known, leave left, lose lost, make made, meet met, pay paid, run ran, "
    "see saw seen, sell sold, send sent, speak spoke spoken, spend spent, take took taken, teach taught, tell told, "
    "think thought, throw threw thrown, win won, write wrote written"
)
_FORMS = {form: verb.split() for verb in _IRREGULAR_VERBS.split(",") for form in verb.split()}


class Query(NamedTuple):
    exact: str
    """All of it, folded."""
    is_one_word: bool
    """If so, it may be a part of a longer word, which the index cannot find."""
    is_identifier: bool
    words: list[str]
    clues: list[str]
    """Weaker terms: words that stand side by side in it, and single Han characters, which may be words."""
    identifiers: list[str]
    """Such as OPS-12, src/app.py and getUser. Their parts are among the words."""


def unescaped(text: str) -> str:
    r"""With JSON's \u00fc as ü."""
    if "\\u" not in text:
        return text
    return _ESCAPED_CHARACTERS.sub(_characters, text)


def _characters(escapes: re.Match[str]) -> str:
    characters: str = json.loads(f'"{escapes[0]}"')
    return characters.encode(errors="backslashreplace").decode()  # half of a surrogate pair stays an escape


def fold(text: str) -> str:
    """Without the differences that even an exact match ignores, such as case and JSON's escapes."""
    text = unescaped(text).replace("\\\\", "\\")
    if text.isascii():
        return text.lower()
    text = _VOWEL_POINTS.sub("", unicodedata.normalize("NFKC", text)).casefold()
    return _ACCENT_OR_ARTICLE.sub(lambda found: _ACCENTED.get(found[0], ""), text)


def spaced(text: str, *, is_json: bool = False) -> str:
    """Folded, and with a space wherever the index should see the end of a token."""
    if is_json:
        text = _ESCAPED_SPACE.sub(" ", text)
    text = fold(_HUMP.sub(_after_space, text))
    if text.isascii():
        return text
    return _UNSPACED_RUN.sub(lambda run: f" {' '.join(run[0])} ", text)


def _after_space(capital: re.Match[str]) -> str:
    return " " + capital[0]


def parse_query(text: str) -> Query:
    text = unescaped(text.encode(errors="replace").decode())
    text = text.strip(_QUOTES) or text
    words = []
    identifiers = []
    for compound in _COMPOUND.findall(_VOWEL_POINTS.sub("", text)):
        words += _WORD.findall(spaced(compound))
        if _MARK_OF_IDENTIFIER.search(compound) and len(compound) >= _SHORTEST_IDENTIFIER:
            identifiers.append(compound)

    clues = [" ".join(pair) for pair in pairwise(words) if _FILLER.isdisjoint(pair)]
    clues += _HAN.findall(text)

    words += [fold(name) for name in identifiers if name.isalpha()]  # "GitHub" is also written "github"
    words += [re.sub("[.,]", "", number) for number in _GROUPED_NUMBER.findall(text)]
    words += _character_pairs(fold(text))
    telling = [word for word in words if word not in _FILLER]

    is_one_word = len(text.split()) == 1 and not _UNSPACED_RUN.search(text)
    is_plain_word = _WORD.fullmatch(text) and not any(map(str.isdigit, text))
    return Query(
        exact=fold(text),
        is_one_word=is_one_word,
        is_identifier=is_one_word and not is_plain_word,
        words=_first(telling or words),
        clues=_first(clues),
        identifiers=_first(identifiers),
    )


def _character_pairs(text: str) -> list[str]:
    """They stand in for the words of a script without spaces. A lone character stands for itself."""
    pairs = []
    for run in _UNSPACED_RUN.findall(text):
        pairs += [first + second for first, second in pairwise(run)] or [run]
    return pairs


def root(word: str) -> str:
    """The start that the word shares with its other forms. Empty for a short word or a number."""
    if len(word) <= _SHORTEST_ROOT or any(map(str.isdigit, word)):
        return ""
    return word[: max(_SHORTEST_ROOT, int(_ROOT_SHARE * len(word)))]


def other_forms(word: str) -> list[str]:
    """Those of an irregular verb, and 1250 as 1,250."""
    if _WHOLE_NUMBER.fullmatch(word):
        return [f"{int(word):,}"]
    return [form for form in _FORMS.get(word, ()) if form != word]


def as_whole(exact: str) -> re.Pattern[str]:
    """Matches where this is not just a part of a longer identifier or number, as 3.14 is of 13.141."""
    # The literal comes first, because only then does `re` skip ahead to it.
    literal = re.escape(exact)
    return re.compile(rf"{literal}(?<!\w{literal})(?<!\d[.,]{literal})(?!\w|[-.]\w)", re.ASCII)


def _first(terms: list[str]) -> list[str]:
    return list(dict.fromkeys(terms))[:MAX_WORDS]
