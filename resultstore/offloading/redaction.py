"""Applies the user's `redact` function, so that no colour code, escape or cut in a stream hides a secret."""

import json
import re
from collections.abc import Callable

from ..errors import InvalidInput
from ..tables import UTF16_MARKS
from ..text import without_colours

LONGEST_SECRET = 64 * 1024
"""In a stream. `redact` sees every stretch of this many bytes in one piece."""

_CUTS_TRIED = 100  # more than the lines of a private key
_LONGEST_STEP = 1000  # bytes between two tries, where lines are longer
_JSON_STRING = re.compile(r'"(?:[^"\\\n]++|\\.?)*+"?')


class Redactor:
    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact

    def text(self, text: str) -> str:
        """In JSON a line break is spelled \\n, which no pattern expects, so such strings are also shown decoded."""
        if "\\" in text:
            text = _JSON_STRING.sub(self._json_string, text)
        return self._redacted(text)

    def whole(self, data: bytes) -> bytes:
        if data.startswith(UTF16_MARKS):  # it is read back as text, so it is redacted as text
            text = data.decode("utf-16", "replace")
            clean = self.text(text)
            if clean != text:
                return clean.encode("utf-16", "replace")
        errors = "surrogatepass"
        try:
            text = data.decode(errors=errors)
        except UnicodeDecodeError:  # a result that is bytes
            errors = "surrogateescape"
            text = data.decode(errors=errors)
        return self.text(text).encode(errors=errors)

    def start(self, data: bytes) -> tuple[bytes, int]:
        """The redacted start of an unfinished stream, and how many bytes of `data` it stands for: perhaps none.

        A cut lies inside no secret if what follows it is redacted the same with and without what precedes it.
        """
        if data.startswith(UTF16_MARKS):  # a later batch would have no mark to show its encoding
            return b"", 0
        clean = self.whole(data)
        cut = len(data) - LONGEST_SECRET
        for _ in range(_CUTS_TRIED):
            line_start = data.rfind(b"\n", max(cut - _LONGEST_STEP, 0), cut - 1) + 1
            cut = line_start or cut - _LONGEST_STEP
            if cut <= 0:
                break
            rest = self.whole(data[cut:])
            if clean.endswith(rest):
                return clean[: len(clean) - len(rest)], cut
        return b"", 0

    def _json_string(self, match: re.Match[str]) -> str:
        spelled = match[0]
        if "\\" not in spelled:
            return spelled
        try:
            value = json.loads(spelled)
        except ValueError:
            return spelled
        clean = self._redacted(value)
        if clean == value:
            return spelled
        return json.dumps(clean, ensure_ascii=False).encode(errors="backslashreplace").decode()

    def _redacted(self, text: str) -> str:
        """A colour code may stand inside a secret, as in grep's output. Lines without a secret keep their colours."""
        plain = without_colours(text)
        clean = self._checked(plain)
        if plain == text:
            return clean
        if clean.count("\n") != plain.count("\n"):  # the lines can no longer be paired
            return clean
        lines = zip(text.split("\n"), plain.split("\n"), clean.split("\n"), strict=True)
        return "\n".join(coloured if before == after else after for coloured, before, after in lines)

    def _checked(self, text: str) -> str:
        clean = self._redact(text)
        if not isinstance(clean, str):
            raise InvalidInput(f"redact must return a string, not a {type(clean).__name__}")
        return clean
