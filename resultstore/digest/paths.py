"""The folder that most calls name. The timeline spells it out once."""

import re
from collections import Counter
from collections.abc import Mapping

ROOT = "⌂"
"""No shell and no file system gives it a meaning, so a model that copies it gets an error and does no harm."""

_ABSOLUTE = re.compile(r"/[^/]|[A-Za-z]:[/\\]")
_SEPARATOR = re.compile(r"(?<=.)[/\\]|$")
_FEWEST_USES = 4
_SHORTEST = 16  # characters; a shorter folder saves less than its explanation costs
_EXTENSION = 5  # characters with its dot; a path that ends in one is a file
_POWER_OF_USES = 3  # so that a folder which most paths share beats a longer one inside it


class Root:
    def __init__(self, uses: Mapping[str, int]) -> None:
        """`uses` counts the facts in calls."""
        self.folder = _best_folder(uses)
        self._pattern = re.compile(rf"(?<![\w/.~-]){re.escape(self.folder)}(?![\w-]|\.\w)")

    def shortened(self, text: str) -> str:
        if not self.is_in(text):
            return text
        return self._pattern.sub(ROOT, text)

    def is_in(self, text: str) -> bool:
        return bool(self.folder) and self.folder in text


def _best_folder(uses: Mapping[str, int]) -> str:
    """Empty if none is worth a sign."""
    folder_uses: Counter[str] = Counter()
    for path in filter(_ABSOLUTE.match, uses):
        for separator in _SEPARATOR.finditer(path, _SHORTEST):
            folder = path[: separator.start()]
            folder_uses[folder] += uses[path]
    worths = {}
    for folder, count in folder_uses.items():
        is_file = "." in folder[-_EXTENSION:]
        if count >= _FEWEST_USES and not is_file:
            worths[folder] = len(folder) * count**_POWER_OF_USES
    return max(worths, key=worths.__getitem__, default="")
