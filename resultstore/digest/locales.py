"""The words that make a number a date or an amount, in the world's main languages, from Unicode's CLDR."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

# A language takes about 15 ms to load, so each is loaded when its script first stands beside a number.
_LANGUAGES = {
    "LATIN": ("en", "es", "fr", "pt", "de", "it", "nl", "pl", "tr", "id", "vi"),
    "CYRILLIC": ("ru", "uk"),
    "CJK": ("zh", "zh_Hant", "ja"),
    "KATAKANA": ("ja",),
    "HIRAGANA": ("ja",),
    "HANGUL": ("ko",),
    "ARABIC": ("ar", "fa", "ur"),
    "DEVANAGARI": ("hi", "mr"),
    "BENGALI": ("bn",),
    "TAMIL": ("ta",),
    "TELUGU": ("te",),
    "THAI": ("th",),
    "GREEK": ("el",),
    "HEBREW": ("he",),
}
_WITHOUT_SPACES = frozenset({"CJK", "KATAKANA", "HIRAGANA", "HANGUL", "THAI"})
_WORLD_CURRENCIES = ("USD", "EUR", "GBP", "JPY", "CNY", "CHF")
_UNITS = (
    *(f"duration-{unit}" for unit in ("year", "month", "week", "day", "hour", "minute", "second", "millisecond")),
    *(f"mass-{unit}" for unit in ("tonne", "kilogram", "gram", "milligram", "pound")),
    *(f"length-{unit}" for unit in ("kilometer", "meter", "centimeter", "millimeter", "mile")),
    *(f"digital-{unit}" for unit in ("terabyte", "gigabyte", "megabyte", "kilobyte", "byte")),
    *("volume-liter", "volume-milliliter", "energy-kilowatt-hour", "concentr-percent"),
)
_PLURALS = (1, 2, 5)  # one, few and many, in the languages that tell them apart
_LARGE_NUMBERS = (10**3, 10**6, 10**9)  # which have words of their own, such as "million"
_NOT_A_WORD = re.compile(r"[\s\d.,]+")
_SHORTEST_NAME = 4  # a currency's name also holds words such as "des" and "US"


def measure_at_start(word: str) -> str:
    """The month, currency or unit that `word` is or, in a script without spaces, starts with."""
    if _is_currency_sign(word[0]) or word[0] == "°":
        return word[0]
    script = _script(word[0])
    known = _measures(script)
    if script not in _WITHOUT_SPACES:
        return word if word.lower() in known else ""
    while word and word not in known:
        word = word[:-1]
    return word


def precedes_numbers(word: str) -> bool:
    """Whether it is a month or a currency, which many languages put first: "March 3", "R$ 50"."""
    if _is_currency_sign(word[-1]):
        return True
    return word.lower() in _months_and_currencies(_script(word[0]))


def _is_currency_sign(character: str) -> bool:
    return unicodedata.category(character) == "Sc"


def _script(letter: str) -> str:
    """The first word of its name in Unicode, as in "LATIN SMALL LETTER A"."""
    return unicodedata.name(letter, "").partition(" ")[0]


@cache
def _months_and_currencies(script: str) -> frozenset[str]:
    names: list[str] = []
    for language in _LANGUAGES.get(script, ()):
        names += _months(language)
        names += _currencies(language)
    return _words_in(names)


@cache
def _measures(script: str) -> frozenset[str]:
    names: list[str] = []
    for language in _LANGUAGES.get(script, ()):
        names += _units(language)
    return _months_and_currencies(script) | _words_in(names)


def _words_in(names: list[str]) -> frozenset[str]:
    words = _NOT_A_WORD.split(" ".join(names).lower())
    return frozenset(filter(None, words))


def _months(language: str) -> Iterator[str]:
    from babel.dates import get_month_names

    yield from get_month_names("wide", "format", language).values()
    yield from get_month_names("wide", "stand-alone", language).values()
    yield from get_month_names("abbreviated", "format", language).values()


def _currencies(language: str) -> Iterator[str]:
    from babel.core import get_global
    from babel.numbers import get_currency_name, get_currency_symbol, get_territory_currencies

    likeliest_locale = get_global("likely_subtags")[language]  # such as "pt_Latn_BR"
    _, _, territory = likeliest_locale.rpartition("_")
    own = get_territory_currencies(territory)
    yield from (get_currency_symbol(code, language) for code in own)
    if language.startswith(("zh", "ja", "ko")):  # the last character of the name is the unit: 日本円, 中国人民元
        yield from (get_currency_name(code, locale=language)[-1] for code in (*own, "USD"))
    for code in (*own, *_WORLD_CURRENCIES):
        yield code
        for count in _PLURALS:
            yield from _telling_words(get_currency_name(code, count, language))


def _telling_words(currency_name: str) -> list[str]:
    words = currency_name.split()
    if len(words) == 1:
        return words
    return [word for word in words if len(word) >= _SHORTEST_NAME or not word.isascii()]


def _units(language: str) -> Iterator[str]:
    from babel import Locale
    from babel.numbers import format_compact_decimal
    from babel.units import format_unit

    locale = Locale.parse(language)
    for count in _PLURALS:
        for unit in _UNITS:
            yield format_unit(count, unit, "long", locale=locale)
            yield format_unit(count, unit, "short", locale=locale)
        for number in _LARGE_NUMBERS:
            yield format_compact_decimal(count * number, format_type="long", locale=locale)
    # Chinese, Japanese and Korean write a day of the month and an hour with a word after the number.
    for skeleton in ("d", "H"):
        yield re.sub("[A-Za-z']", " ", str(locale.datetime_skeletons[skeleton]))
