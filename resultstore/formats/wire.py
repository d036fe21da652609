"""Copying wire values and looking into them, whether they are dicts or an SDK's objects."""

import base64
import copy
import json
from collections.abc import Mapping
from math import inf
from typing import Any

import msgspec

from ..errors import InvalidInput
from ..history import Wire

CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")

_SCALARS = frozenset({str, int, float, bool, type(None)})
_ENCODER = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=str)


def snapshot(value: Any) -> Any:
    """A copy that equals `value` until the caller changes it. Strings are shared, which makes `==` quick."""
    if type(value) is dict:
        return {key: item if type(item) in _SCALARS else snapshot(item) for key, item in value.items()}
    if type(value) is list:
        return [snapshot(item) for item in value]
    return copy.deepcopy(value)


def plain(value: Any) -> Any:
    """A copy made of dicts and lists. SDK objects are dumped as their SDK would send them."""
    if type(value) in _SCALARS:
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {key: item if type(item) is str else plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "to_json_dict"):  # google-genai, whose ModelContent has its role only as a default
        return value.model_dump(mode="json", by_alias=True, exclude_none=True)
    if hasattr(value, "model_dump"):
        hidden = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=hidden)
    return value


def quick_copy(wires: list[Wire]) -> list[Wire]:
    """Four times as quick as `plain`, for what passes `can_copy_quickly`."""
    copies: list[Wire] = msgspec.to_builtins(wires, builtin_types=(bytes,))
    return copies


def can_copy_quickly(wires: list[Wire]) -> bool:
    """False if they hold a value that JSON has not, such as a date or an open file. Bytes will do."""
    try:
        return quick_copy(wires) == wires
    except (TypeError, ValueError, RecursionError):
        return False


def as_dict(value: object, what: str) -> Wire:
    """A dict or an SDK object, as it goes on the wire. `what` names it in the error."""
    if hasattr(value, "model_dump"):
        value = plain(value)
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{what} must be a dict or an SDK object, not {type(value).__name__}")
    return dict(value)


def field(holder: object, name: str) -> Any:
    """None if it has no such field."""
    if type(holder) is dict or isinstance(holder, Mapping):
        return holder.get(name)
    return getattr(holder, name, None)


def nested_field(holder: object, *names: str) -> Any:
    """A field of a field, and so on. None if any is missing."""
    for name in names:
        holder = field(holder, name)
    return holder


def count(holder: object, name: str) -> int:
    """A field that counts something. 0 if it is missing, or no count."""
    value = field(holder, name)
    return int(value) if isinstance(value, int | float) and 0 < value < inf else 0


def given(arguments: Mapping[str, Any]) -> Wire:
    """Without the SDKs' placeholders for an argument that was left out."""
    return {name: value for name, value in arguments.items() if type(value).__name__ not in ("NotGiven", "Omit")}


def as_json(value: Any) -> str:
    """The same text whatever the order of keys."""
    return _ENCODER.encode(value)


def block_json(block: Wire) -> str:
    """The same text wherever the cache markers are, and whether or not unset fields were dumped as null."""
    return as_json(_essence(block))


def _essence(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _essence(item) for key, item in value.items() if item is not None and key not in CACHE_MARKERS}
    if isinstance(value, list):
        return [_essence(item) for item in value]
    return value


def in_base64(value: Any) -> Any:
    """A copy with base64 for bytes, which boto3 and google-genai take and JSON cannot hold."""
    if isinstance(value, dict):
        return {key: in_base64(item) for key, item in value.items()}
    if isinstance(value, list):
        return [in_base64(item) for item in value]
    if isinstance(value, bytes | bytearray):
        return base64.b64encode(value).decode()
    return value
