"""Decodes the JSON that records come in. A value can stay undecoded (`Raw`) until it is needed."""

import json
import re
from typing import Any

import msgspec
from msgspec import Raw

NOT_JSON = (ValueError, RecursionError)

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")
_NOT_SPACE = re.compile(r"\S")

Container = list[Raw] | dict[str, Raw]
"""An array or an object whose members are still undecoded."""

open_raw = msgspec.json.Decoder(list[Raw] | dict[str, Raw]).decode


def looks_like_json(head: bytes) -> bool:
    return bool(_START.match(head))


def opener(value: Raw) -> bytes:
    """Its first byte, which tells its type."""
    return bytes(memoryview(value)[:1])


def is_container(value: Raw) -> bool:
    return memoryview(value)[0] in b"[{"


def decode(text: bytes | Raw) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return json.loads(mended(text))


def decode_all(decoder: json.JSONDecoder, text: str) -> Any:
    """The document, or the array of them if there are several, as in JSON Lines or the output of jq."""
    documents: list[Any] = []
    start = _NOT_SPACE.search(text)
    while start or not documents:  # an empty text raises the decoder's error
        document, end = decoder.raw_decode(text, start.start() if start else 0)
        documents.append(document)
        start = _NOT_SPACE.search(text, end)
    return documents[0] if len(documents) == 1 else documents


def mended(text: bytes | Raw, *, several: bool = False) -> bytes:
    """Python's json writes NaN and lone surrogates, which are neither JSON nor values for SQLite."""
    decoder = json.JSONDecoder(parse_constant=lambda _: None, strict=False)
    source = bytes(text).decode(errors="replace")
    value = decode_all(decoder, source) if several else decoder.decode(source)
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
