"""A file as JSON objects that know where they stood."""

import codecs
import contextlib
import gzip
import json
import lzma
import re
import sys
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from ...errors import InvalidInput, LimitExceeded
from ...history import Wire

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 2**30  # unpacked; the file is held in memory, at several times its size
_OPENERS: dict[str, Callable[..., Any]] = {"gz": gzip.open, "xz": lzma.open, "zst": zstd.open}
_SESSION_FIELDS = ("sessionId", "cwd", "version", "gitBranch", "userType", "isSidechain", "timestamp")
_CONTENT = re.compile(r"[^\s\ufeff]")


class Record(NamedTuple):
    place: str
    value: Wire


class Source(NamedTuple):
    records: list[Record]
    is_list: bool
    torn_line: int | None


def read_records(path: str) -> Source:
    values, torn_line = _values(_text(path))
    is_list = False
    if len(values) == 1:
        [(_, only)] = values
        is_list = isinstance(only, list)
        values = _items(only) if is_list else [("the top level", only)]
    for place, value in values:
        if not isinstance(value, dict):
            raise InvalidInput(f"{place} is not a JSON object.")
    return Source([Record(*entry) for entry in values], is_list, torn_line)


def _items(values: list[Any]) -> list[tuple[str, Any]]:
    return [(f"item {index}", value) for index, value in enumerate(values)]


@contextlib.contextmanager
def blaming(record: Record) -> Iterator[None]:
    """Turns a record of an unexpected shape into an error that says where it is."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{record.place}: {error}") from None
    except KeyError as error:
        raise InvalidInput(f"{record.place} lacks the field {error}.") from None
    except (TypeError, AttributeError, ValueError, OverflowError, RecursionError):
        raise InvalidInput(f"{record.place} has a field of the wrong type.") from None


def dump(value: Any, indent: int | None = None) -> str:
    text = json.dumps(value, ensure_ascii=False, indent=indent)
    # A lone surrogate becomes its JSON escape, so that the text can be written as UTF-8.
    return text.encode(errors="backslashreplace").decode() + "\n"


def dump_lines(values: Iterable[Any]) -> str:
    return "".join(map(dump, values))


def chained_lines(last: Wire, messages: Iterable[tuple[str, Wire]]) -> str:
    """A log in which each record names its parent, in the session of `last`. Each message comes after its type."""
    session = {field: last[field] for field in _SESSION_FIELDS if field in last}
    records = []
    parent = None
    for kind, message in messages:
        id = str(uuid.uuid4())
        records.append({"parentUuid": parent, **session, "type": kind, "message": message, "uuid": id})
        parent = id
    return dump_lines(records)


def _bytes(path: str) -> bytes:
    ending = path.rpartition(".")[2].lower()
    opener = _OPENERS.get(ending, open)
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else opener(path, "rb") as file:
            data: bytes = file.read(MAX_BYTES + 1)
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InvalidInput(f"{reason}.") from None
    if len(data) > MAX_BYTES:
        raise LimitExceeded(f"{path} is over the limit of {MAX_BYTES:,} bytes for a transcript.")
    return data


def _text(path: str) -> str:
    data = _bytes(path)
    # An incremental decoder lets a torn file end inside a character.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    try:
        return decoder.decode(data)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} is not UTF-8 text. Save or unpack the file as UTF-8.") from None


def _values(text: str) -> tuple[list[tuple[str, Any]], int | None]:
    """One JSON value or many, laid out in any way, and the number of a torn last line."""
    decode = json.JSONDecoder().raw_decode
    values: list[tuple[str, Any]] = []
    line = 1
    start = end = 0
    while content := _CONTENT.search(text, end):
        line += text.count("\n", start, content.start())
        start = content.start()
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            if values and "\n" not in text[start:].rstrip():
                return values, line
            where = f"line {line}" if values else f"line {error.lineno}"
            raise InvalidInput(f"{where} is not valid JSON ({error.msg.removesuffix(' at')}).") from None
        except (RecursionError, ValueError):
            raise InvalidInput(f"line {line} is nested too deeply, or holds an endless number.") from None
        values.append((f"line {line}", value))
    return values, None
