"""What a table's preview says about querying it."""

from ...tables.table import Table, listed
from .common import Preview

SQL_EXAMPLE = 'sql="select count(*) from result"'
_SMALLEST_ROOM = 400  # in less, a few lines of content tell more


def columns_line(table: Table | None, room: int) -> str:
    """Empty if there is no table, or no room for it."""
    if table is None or not table.names or room < _SMALLEST_ROOM:
        return ""
    return f"[SQL columns: {listed(table.names, room // 3)}]\n"


def with_columns(shown: Preview, line: str) -> Preview:
    if not line:
        return shown
    return Preview(shown.kind, line + shown.text, f"{SQL_EXAMPLE} or {shown.arguments}")
