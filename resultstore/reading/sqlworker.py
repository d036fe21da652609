"""Runs one query, as a script in a process of its own.

SQLite's limit on memory holds for a whole process, and one long function call cannot be interrupted. So only a process
can be bounded in both. It imports little, to start quickly.

Standard input has marshalled values: the job, and for each table its batches of columns, then None.
Standard output gets the outcome.
"""

import marshal
import sqlite3
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MEMORY_BYTES = 256 << 20  # twice the largest input
_COUNTED_ROWS = 100_000  # past the page, to say how long the answer is
_MOST_FOR_MEDIAN = 3_000_000  # they are held outside SQLite's limit
_MOST_PARAMETERS = 999  # of one statement, in the oldest SQLite
_STEPS_BETWEEN_CHECKS = 10_000  # of SQLite's virtual machine; each look at the clock is a call into Python
_SIZE_BYTES = 8  # each value of the input is preceded by its size
_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


def receive() -> "Any":
    size = int.from_bytes(sys.stdin.buffer.read(_SIZE_BYTES))
    return marshal.loads(sys.stdin.buffer.read(size))


def load(database: sqlite3.Connection, create: str, insert: str) -> int:
    """Returns the number of rows."""
    database.execute(create)
    count = 0
    for columns in iter(receive, None):
        insert_batch(database, insert, columns)
        count += len(columns[0])
    database.commit()
    return count


def insert_batch(database: sqlite3.Connection, insert: str, columns: "list[list[Any]]") -> None:
    """One statement for many rows is twice as quick as one for each."""
    width = len(columns)
    height = len(columns[0])
    one_row = f"({placeholders(width)})"
    step = max(_MOST_PARAMETERS // width, 1)
    for start in range(0, height, step):
        rows = min(step, height - start)
        values = [None] * (rows * width)
        for number, cells in enumerate(columns):  # the statement takes them row by row
            values[number::width] = cells[start : start + step]
        all_rows = ", ".join([one_row] * rows)
        database.execute(f"{insert} {all_rows}", values)


def placeholders(count: int) -> str:
    return ", ".join("?" * count)


def restrict(database: sqlite3.Connection, seconds: float) -> None:
    database.execute("select * from json_each('[]'), json_tree('[]')")  # their first use looks like a write
    database.set_authorizer(authorize)
    deadline = time.process_time() + seconds
    database.set_progress_handler(lambda: time.process_time() > deadline, _STEPS_BETWEEN_CHECKS)


def authorize(action: int, *_: object) -> int:
    return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY


def add_functions(database: sqlite3.Connection) -> None:
    database.create_aggregate("median", 1, Median)  # type: ignore[arg-type]
    database.create_function("regexp", 2, regexp)
    # SQLite's own change only ASCII letters.
    database.create_function("lower", 1, lower)
    database.create_function("upper", 1, upper)


def lower(value: "Any") -> "Any":
    return value.lower() if isinstance(value, str) else value


def upper(value: "Any") -> "Any":
    return value.upper() if isinstance(value, str) else value


def fold_case_in_like(database: sqlite3.Connection) -> None:
    """SQLite's own like ignores the case of ASCII letters only, so it gets both sides in lower case."""
    plain = sqlite3.connect(":memory:")

    def like(*arguments: object) -> "Any":
        lowered = list(map(lower, arguments))
        cursor = plain.execute(f"select like({placeholders(len(lowered))})", lowered)
        return cursor.fetchone()[0]

    database.create_function("like", 2, like)
    database.create_function("like", 3, like)


class Median:
    def __init__(self) -> None:
        self.numbers: list[float] = []

    def step(self, number: float | None) -> None:
        if isinstance(number, str | bytes) or len(self.numbers) > _MOST_FOR_MEDIAN:
            raise ValueError
        if number is not None:
            self.numbers.append(number)

    def finalize(self) -> float | None:
        import statistics

        return statistics.median(self.numbers) if self.numbers else None


def regexp(pattern: str, text: object) -> bool | None:
    import re

    return None if text is None else bool(re.search(pattern, str(text)))


def query(database: sqlite3.Connection, sql: str, skip: int, room: int) -> dict[str, object]:
    """More rows than fit in `room`, if there are that many, with no cell much longer than it."""
    cursor = database.execute(sql)
    last_counted = skip + _COUNTED_ROWS
    rows = []
    count = 0
    left = room
    for count, row in enumerate(cursor, 1):
        if count > skip and left >= 0:
            cells = [clipped(cell, room + 1) for cell in row]
            rows.append(cells)
            left -= sum(map(least_size, cells))
        if count > last_counted:
            break
    titles = [column[0] for column in cursor.description]
    return {"titles": titles, "rows": rows, "count": count, "is_counted": count <= last_counted}


def clipped(cell: object, length: int) -> object:
    return cell[:length] if isinstance(cell, str | bytes) else cell


def least_size(cell: object) -> int:
    """The bytes that it takes on a page at the least, with the tab after it."""
    characters = len(cell) if isinstance(cell, str) else 1
    return characters + 1


def main() -> None:
    job = receive()
    database = sqlite3.connect(":memory:")
    database.text_factory = lambda data: data.decode(errors="replace")
    add_functions(database)
    if not job["sql"].isascii():  # it is much slower
        fold_case_in_like(database)
    try:
        database.execute(f"pragma hard_heap_limit = {MEMORY_BYTES}")
        database.execute("pragma temp_store = memory")
        table_rows = [load(database, create, insert) for create, insert in job["tables"]]
        restrict(database, job["seconds"])
        outcome = query(database, job["sql"], job["skip"], job["room"])
        outcome["table_rows"] = table_rows
    except MemoryError:
        outcome = {"error": "out of memory"}
    except sqlite3.Error as error:
        outcome = {"error": str(error)}
    sys.stdout.buffer.write(marshal.dumps(outcome))


if __name__ == "__main__":
    main()
