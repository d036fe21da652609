"""Format 1: what a session's files are called, and how the small ones are checksummed."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from xxhash import xxh3_64_digest

from ..errors import CorruptData, InvalidInput, StorageError

Form = Literal["text", "json", "bytes"]
EXTENSIONS: dict[Form, str] = {"text": "txt", "json": "json", "bytes": "bin"}

VERSION = 1
RESULTS, INDEXES, ARCHIVES, RECORDS = FOLDERS = ("tool-results", "index", "archives", "records")
# The marker lies among the records, so that the listing which every request makes also shows the version.
MARKER_STEM = "resultstore-format-"
MARKER = f"{RECORDS}/{MARKER_STEM}{VERSION}"
# The one file that changes. It lies there too, so that the same listing shows whether it has changed.
STATE_FILE = "state"
STATE = f"{RECORDS}/{STATE_FILE}"

HANDLE = re.compile(r"r_[a-z2-7]{8,52}")
ARCHIVE = re.compile(r"a-[0-9a-f]{32}")
RECORD = re.compile(r"[a-z0-9-]{1,200}")
SCRATCH = re.compile(r"\.resultstore-[0-9a-f]{32}\.tmp")
RECORD_FILE = re.compile(rf"{RECORD.pattern}\.record")
RESULT_FILE = re.compile(rf"{HANDLE.pattern}\.(txt|json|bin)")
OURS = re.compile(
    rf"{RESULTS}/{RESULT_FILE.pattern}|{INDEXES}/{HANDLE.pattern}|{ARCHIVES}/{ARCHIVE.pattern}"
    rf"|{RECORDS}/{RECORD_FILE.pattern}|{MARKER}|{STATE}|{SCRATCH.pattern}"
)
# Lower case only, and no device name: some file systems fold case, and Windows reserves names.
PLAIN_ID = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9]([a-z0-9_.-]{0,98}[a-z0-9])?")
FOLDER = re.compile(rf"{PLAIN_ID.pattern}|_[a-z0-9-]*-[0-9a-f]{{32}}")
_CHECKSUM_BYTES = 8
_HANDLE_BYTES = (5, 10, 32)  # of the hash: 8, 16 and 52 characters


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def folder_name(session_id: str) -> str:
    if PLAIN_ID.fullmatch(session_id):
        return session_id
    hint = "-".join(re.findall("[a-z0-9]+", session_id[:24].lower()))
    return f"_{hint}-{hashlib.sha256(encode(session_id)).hexdigest()[:32]}"


def result_key(handle: str, form: Form) -> str:
    return f"{RESULTS}/{handle}.{EXTENSIONS[form]}"


def archive_key(name: str) -> str:
    if not ARCHIVE.fullmatch(name):
        raise InvalidInput("that is not the name of an archive")
    return f"{ARCHIVES}/{name}"


def record_key(name: str) -> str:
    if not RECORD.fullmatch(name):
        raise InvalidInput("a record's name is 1 to 200 lower-case letters, digits and hyphens")
    return f"{RECORDS}/{name}.record"


def handles(digest: bytes) -> Iterator[str]:
    """The handles that content may go by. It takes the first that no other content holds."""
    for length in _HANDLE_BYTES:
        yield "r_" + base64.b32encode(digest[:length]).decode().rstrip("=").lower()


def version_in(record_files: Iterable[str]) -> int:
    """The format that a listing of the records declares; 0 where there is no session."""
    endings = [name.removeprefix(MARKER_STEM) for name in record_files if name.startswith(MARKER_STEM)]
    return max([int(ending) for ending in endings if ending.isdecimal()], default=0)


def require_known(version: int) -> None:
    if version > VERSION:
        raise StorageError(
            f"this session is stored in format {version}, and this release reads format {VERSION}: upgrade resultstore"
        )


def seal(key: str, data: bytes) -> bytes:
    """Prefixes a checksum. It covers the key too, so that one file cannot pass for another."""
    return xxh3_64_digest(key.encode() + data) + data


def unseal(key: str, sealed: bytes) -> bytes:
    data = sealed[_CHECKSUM_BYTES:]
    if seal(key, data) != sealed:
        raise damaged(key)
    return data


def damaged(key: str) -> CorruptData:
    return CorruptData(f"the stored file {key} was changed or truncated")


class Missing(CorruptData):
    """There is no file under a key."""
