"""What the text of a query says. It goes by the order of words, and parses nothing."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

_TOKEN = re.compile(
    r"""
    '(?:[^']|'')*'                                    # a text
    | "(?:[^"]|"")*" | `(?:[^`]|``)*` | \[[^\]]*\]    # a quoted name
    | --[^\n]* | /\*.*?\*/                            # a comment
    | \d+\.\d*                                        # a number with a point
    | [<>!=]= | <>                                    # an operator of two characters
    | [\w$\x80-\U0010ffff]+                           # a keyword, a name or a whole number
    | \S
    """,
    re.DOTALL | re.VERBOSE,
)
_ADDING = frozenset(["sum", "total", "avg", "median"])
_ORDERING = frozenset(["<", ">", "<=", ">=", "between", "order", "min", "max"])
_EQUALITY = frozenset(["=", "==", "!=", "<>", "is"])
_BEFORE_ALL_COLUMNS = ("select", "distinct", "all", ",", ".")

_TRUE_DIVISION = "*1e0/"
"""Stands for `/`, whose precedence it has. Nobody writes it so, which lets it be taken out of a title again."""
_ROUNDS_DOWN = re.compile(r"/\s*(\d+)[\s)]*\*\s*\1(?![\w.])")  # age / 10 * 10, which makes sense only so
_MAY_MEAN_WHOLE = re.compile(re.escape(_TRUE_DIVISION) + r"\s*\d+\b(?!\.|\s+as\s+int)", re.IGNORECASE)


class Statement:
    def __init__(self, sql: str) -> None:
        self.as_meant = _as_meant(sql)
        """What SQLite is given."""
        self.tokens = [token for token in _TOKEN.findall(sql) if not token.startswith(("--", "/*"))]
        self.words = [_unquoted(token).lower() for token in self.tokens]
        """The tokens in lower case. A name has lost its quotes, and a text has kept them."""

    # As a whole

    def is_select(self) -> bool:
        return bool(self.words) and self.words[0] in ("select", "with", "values")

    def reaches_all_columns(self) -> bool:
        if "natural" in self.words:  # such a join compares columns that it does not name
            return True
        return any(word == "*" and before in _BEFORE_ALL_COLUMNS for before, word in pairwise(self.words))

    def has_adding(self) -> bool:
        return not _ADDING.isdisjoint(self.words)

    def has_ordering(self) -> bool:
        return not _ORDERING.isdisjoint(self.words)

    def may_mean_whole_division(self) -> bool:
        """As in seconds / 3600, or a median's (n + 1) / 2. Its author may count on SQLite to drop the fraction."""
        return bool(_MAY_MEAN_WHOLE.search(self.as_meant))

    # About one column

    def mentions(self, name: str) -> bool:
        return name.lower() in self.words

    def words_after(self, name: str) -> Iterator[list[str]]:
        """For each mention of the name, the rest of the words."""
        for at in self._places(name):
            yield self.words[at + 1 :]

    def adds_up(self, name: str) -> bool:
        """As in sum(name) or sum(r.name)."""
        name = name.lower()
        for function in _ADDING:
            for argument in self._arguments_of(function):
                after_table = argument[1:]
                if argument == [name] or after_table == [".", name]:
                    return True
        return False

    def casts(self, name: str) -> bool:
        start = ["(", name.lower()]
        return any(rest[:2] == start for rest in self.words_after("cast"))

    def compared_texts(self, name: str) -> set[str]:
        """Those in name = 'a', name != 'a' and name in ('a', 'b')."""
        texts = set()
        for at in self._places(name):
            for operand in _operands(self.tokens[at + 1 :]):
                if _is_text(operand):
                    texts.add(operand[1:-1].replace("''", "'"))
        return texts - {""}

    def _arguments_of(self, function: str) -> Iterator[list[str]]:
        for rest in self.words_after(function):
            if rest[:1] == ["("]:
                yield _up_to_bracket(rest[1:])

    def _places(self, name: str) -> list[int]:
        name = name.lower()
        return [at for at, word in enumerate(self.words) if word == name]


def backquoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def with_plain_division(title: str) -> str:
    """SQLite titles a column with its expression, which should show `/` as its author wrote it."""
    return title.replace(_TRUE_DIVISION, "/")


def _as_meant(sql: str) -> str:
    """Without the two habits of SQLite that give a wrong figure and no error."""
    sql = sql.encode(errors="replace").decode()

    def rewritten(match: re.Match[str]) -> str:
        token = match[0]
        # It takes a "name" that no column has for text, so a misspelt one adds up to 0. A `name` must exist.
        if token.startswith('"') and len(token) > 1:
            return backquoted(_unquoted(token))
        # It makes 3 of 7 / 2.
        if token == "/" and not _ROUNDS_DOWN.match(sql, match.start()):
            return _TRUE_DIVISION
        return token

    return _TOKEN.sub(rewritten, sql)


def _operands(after_name: list[str]) -> list[str]:
    """What a name is tested for equality with, given the tokens that follow it."""
    tokens = [token for token in after_name if token.lower() != "not"]
    if len(tokens) < 2:
        return []
    operator, operand, *rest = tokens
    following = rest[0] if rest else ""
    if operator.lower() in _EQUALITY:
        goes_on = following.lower() in ("|", "collate")  # 'a' || 'b', or 'a' collate nocase
        return [] if goes_on else [operand]
    if operator.lower() == "in" and _is_text(following):  # a list, and no subquery
        return _up_to_bracket(rest)
    return []


def _up_to_bracket(tokens: list[str]) -> list[str]:
    return list(takewhile(lambda token: token != ")", tokens))


def _is_text(token: str) -> bool:
    return token.startswith("'")


def _unquoted(token: str) -> str:
    quote = token[0]
    if quote not in '"`[' or len(token) == 1:
        return token
    return token[1:-1].replace(quote * 2, quote)
