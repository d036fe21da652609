"""Which conversation a request belongs to. Its id is a salted hash, which gives no credential away."""

import base64
import hmac
import json
import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from ..engine.transcript import split_instructions
from ..formats import fingerprint, read_message
from ..formats.wire import field
from ..history import Wire
from ..storage import Store

NAMED = "c_"
SHARED = "h_"  # found by its history; the model's tools never open such a session whole
CONVERSATION_ID = re.compile(rf"{NAMED}[a-z2-7]{{16}}")
_ID_BYTES = 10  # whoever knows an id can read the conversation back, so it must be past guessing

_NAMING_HEADERS = (
    "x-resultstore-session",
    "x-claude-code-session-id",
    "session-id",  # Codex
    "session_id",  # older versions of it
    "x-session-id",  # opencode, where a sub-agent has one of its own
)
_AGENT_HEADERS = ("x-claude-code-agent-id", "thread-id")
_SESSION_IN_USER_ID = re.compile(r"session(?:_id)?\W*_?([0-9a-f-]{36})")  # Claude Code's, if a gateway drops headers
_CREDENTIAL = re.compile(r"(?:.*[-_])?(?:authorization|(?<!idempotency-)key|apikey|token|secret|password)")

_SALT_SESSION = "resultstore-proxy"
_SALT_RECORD = "salt"


class Identity(NamedTuple):
    session: str
    secret: str
    """No request or reply shows it, so no text but ours holds it."""

    @property
    def is_shared(self) -> bool:
        """Other conversations that open alike may be in the same session."""
        return self.session.startswith(SHARED)


class Identities:
    def __init__(self, root: str | None, has_one_user: bool) -> None:
        self._store = Store(root, _SALT_SESSION)
        self._has_one_user = has_one_user
        self._salt = b""

    def of(self, headers: Mapping[str, str], query: str, request: Wire, history: list[Any]) -> Identity:
        caller = [] if self._has_one_user else _credentials(headers, query)
        given_name = _given_name(headers, request)
        conversation = given_name or _opening(request, history)
        agent = [headers.get(name) for name in _AGENT_HEADERS]
        digest = hmac.digest(self._shared_salt(), json.dumps([caller, conversation, agent]).encode(), "sha256")
        kind = NAMED if given_name else SHARED
        return Identity(kind + _spelled(digest[:_ID_BYTES]), _spelled(digest[-_ID_BYTES:]))

    def _shared_salt(self) -> bytes:
        """The first worker to write one decides it for all."""
        if not self._salt:
            if _SALT_RECORD not in self._store.record_names():
                self._store.create_record(_SALT_RECORD, os.urandom(16).hex().encode())
            self._salt = self._store.read_record(_SALT_RECORD)
        self._store.touch()  # or `gc` would take it while its conversations are in use
        return self._salt


def _spelled(data: bytes) -> str:
    return base64.b32encode(data).decode().lower()


def _credentials(headers: Mapping[str, str], query: str) -> list[tuple[str, str]]:
    given = [*headers.items(), *parse_qsl(query)]
    return sorted((name, value) for name, value in given if _CREDENTIAL.fullmatch(name.lower()))


def _given_name(headers: Mapping[str, str], request: Wire) -> str | None:
    for name in _NAMING_HEADERS:
        if headers.get(name):
            return headers[name]
    found = _SESSION_IN_USER_ID.search(_end_user(request))
    return found[1] if found else None


def _opening(request: Wire, history: list[Any]) -> list[object]:
    """The end user, and the messages up to the one after the first reply: many conversations start with "Hello"."""
    opening: list[object] = [_end_user(request)]
    has_reply = False
    for index, wire in enumerate(split_instructions(history)[1]):
        message = read_message(wire, index)
        opening.append(fingerprint(message))
        if message.role == "assistant":
            has_reply = True
        elif has_reply:
            break
    return opening


def _end_user(request: Wire) -> str:
    names = (field(request.get("metadata"), "user_id"), request.get("safety_identifier"), request.get("user"))
    return str(next(filter(None, names), ""))
