"""Gemini's JSON has camelCase names. google-genai also takes snake_case, so both are read."""

import functools
import re
from typing import Any

from .wire import field


def either_field(holder: object, name: str) -> Any:
    """The field with this camelCase name, in either spelling. None if it has no such field."""
    return field(holder, spelling_in(holder, name))


def spelling_in(holder: object, name: str) -> str:
    """The name under which `holder` has this field."""
    return name if field(holder, name) is not None else _snake_case(name)


@functools.cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)
