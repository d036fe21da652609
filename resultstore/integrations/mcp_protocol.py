"""What the proxy must know of MCP's versions: the handshake of the older ones, and the stateless one of 2026."""

import math

from ..history import Wire

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSION = "2026-07-28"
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603
UNCACHED = {"ttlMs": 0, "cacheScope": "private"}


def repeated_meta(request: Wire) -> Wire:
    """What a request of ours must repeat: the stateless protocol sends its version and capabilities every time."""
    params = request.get("params") or {}
    meta = params.get("_meta") or {}
    return {key: value for key, value in meta.items() if key != "progressToken"}


def is_stateless(request: Wire) -> bool:
    return "io.modelcontextprotocol/protocolVersion" in repeated_meta(request)


def client_name(request: Wire) -> str:
    """As the request that opens a connection gives it, in either version."""
    match request.get("params"):
        case {"clientInfo": {"name": str(name)}}:
            return name
        case {"_meta": {"io.modelcontextprotocol/clientInfo": {"name": str(name)}}}:
            return name
    return ""


def complete(request: Wire, result: Wire) -> Wire:
    """A result of our own, as the request's version wants it."""
    return result | ({"resultType": "complete"} if is_stateless(request) else {})


def join_pages(pages: list[Wire]) -> Wire:
    """One list of tools, which may be cached no longer and no more widely than any of its pages."""
    tools: list[Wire] = []
    for page in pages:
        tools += page.get("tools") or ()
    joined = pages[0] | {"tools": tools}
    joined.pop("nextCursor", None)
    if any("ttlMs" in page for page in pages):
        joined["ttlMs"] = min(page.get("ttlMs") or 0 for page in pages)
    if any(page.get("cacheScope") == "private" for page in pages):
        joined["cacheScope"] = "private"
    return joined


def seconds_fresh(request: Wire, listing: Wire) -> float:
    """How long a list holds. An older server announces each change; a stateless one, only to those who subscribe."""
    if "ttlMs" in listing:
        return float(listing["ttlMs"]) / 1000
    return 0 if is_stateless(request) else math.inf


def empty_server(request: Wire) -> Wire:
    """The `result` or `error` with which a server that offers nothing answers."""
    from importlib import metadata

    match request:
        case {"method": "initialize", "params": {"protocolVersion": asked}}:
            version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            info = {"name": "resultstore", "version": metadata.version("resultstore")}
            return {"result": {"protocolVersion": version, "capabilities": {}, "serverInfo": info}}
        case {"method": "server/discover"}:
            found = {"supportedVersions": [STATELESS_VERSION], "capabilities": {}, "resultType": "complete"}
            return {"result": found | UNCACHED}
        case {"method": "ping"}:
            return {"result": {}}
    return {"error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}
