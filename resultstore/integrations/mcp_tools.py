"""The tools that the proxy's client sees."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from ..catalogs import ToolCatalog
from ..catalogs.bridge import CALL, SEARCH
from ..formats.tools import is_read_only
from ..history import Wire

_PREFIX = "server_"
_READ_ONLY = {"annotations": {"readOnlyHint": True}}


class ToolList:
    """The server's tools and our own. With `defer`, a catalog stands in for those that are read-only or in `also`."""

    def __init__(self, own: list[Wire], defer: bool, also: Collection[str]) -> None:
        self.own = {tool["name"]: tool | _READ_ONLY for tool in own}
        self.bridge = (SEARCH, CALL) if defer else ()
        self.catalog: ToolCatalog | None = None
        self._also = also
        self._served: list[Wire] = []
        self._declared: list[Wire] = []
        # Stubs name our tools, so it is a server's namesake that gives way.
        ours = "|".join([*self.own, *self.bridge])
        self._taken = re.compile(f"(?:{_PREFIX})*(?:{ours})")

    def update(self, served: list[Wire]) -> list[Wire]:
        """What to list, given all that the server lists."""
        tools = [self._adapt(tool) for tool in served]
        listed = self._defer(tools) if self.bridge else tools
        return [*listed, *self.own.values()]

    def real_name(self, name: str) -> str:
        return name.removeprefix(_PREFIX) if self._taken.fullmatch(name) else name

    def _defer(self, tools: list[Wire]) -> list[Wire]:
        """The list as it first was. The catalog behind it follows `tools`."""
        if self.catalog is None:
            self.catalog = ToolCatalog(tools, eager=self._is_eager, mode="always")
            self._declared = self._declare(self.catalog, tools)
        elif tools != self._served:  # an update drops the search index, and some servers must be asked at every call
            self.catalog.update(tools)
        self._served = tools
        return self._declared

    def _declare(self, catalog: ToolCatalog, tools: list[Wire]) -> list[Wire]:
        originals = {tool["name"]: tool for tool in tools}  # the catalog's copies have lost their numbers' spelling
        harmless = (SEARCH,) if self._also else self.bridge
        declared = []
        for copy in catalog.tools("mcp"):
            name = copy["name"]
            tool = originals.get(name, copy)
            declared.append(tool | _READ_ONLY if name in harmless else tool)
        return declared

    def _adapt(self, tool: Wire) -> Wire:
        adapted = dict(tool)
        adapted.pop("outputSchema", None)  # a client that knows it would reject a stub
        if self._taken.fullmatch(tool["name"]):
            adapted["name"] = _PREFIX + tool["name"]
        return adapted

    def _is_eager(self, tool: Wire) -> bool:
        is_named = any(fnmatchcase(tool["name"], glob) for glob in self._also)
        return not (is_read_only(tool) or is_named)
