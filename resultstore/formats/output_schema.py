"""The schema of a structured answer. A provider may put it in the prompt, as it does a tool's."""

import json
from collections.abc import Mapping
from typing import Any

from .wire import plain


def schema_text(schema: object) -> str:
    """About as its SDK will send it. It may be JSON, an SDK's object or a Python type. Empty if there is none."""
    return json.dumps(schema, ensure_ascii=False, default=_as_json) if schema else ""


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping) or hasattr(type(value), "model_dump"):
        return plain(value)
    try:
        from pydantic import TypeAdapter  # each SDK that takes a type depends on it

        return TypeAdapter(value).json_schema()
    except Exception:  # it is only to be counted, and the SDK will say what is wrong with it
        return str(value)
