"""A stored task, and the states that it goes through.

    open        nobody has it
    claimed     its assignee has it
    review      its assignee says that it is done, or an attempt completed
    accepted    done; only `accept` leads here
    cancelled

Two more are shown and never stored: an open task is `blocked` while something that it depends on
is not accepted, and a task is `running` while its assignee is a worker at work.
"""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields

from comms.protocol.errors import CommsError

from ..store.database import Store, pack_words, unpack_words

_UNFINISHED = ("open", "claimed", "review")

# action: the states that it can happen in, and the state that it leads to
MOVES = {
    "edit": (_UNFINISHED, None),
    "claim": (("open", "claimed"), "claimed"),
    "release": (("claimed", "review"), "open"),
    "run": (_UNFINISHED, "claimed"),
    "review": (_UNFINISHED, "review"),
    "accept": (_UNFINISHED, "accepted"),
    "cancel": (_UNFINISHED, "cancelled"),
}


@dataclass(slots=True)
class Row:
    number: int
    scope: str
    creator: str | None
    authors: list[str]
    state: str
    assignee: str | None
    revision: int
    updated_at: float
    depends_on: list[str]
    title: str
    criteria: list[str]
    description: str

    @property
    def id(self) -> str:
        return f"t-{self.number}"


def number_of(task_id: str) -> int:
    if not re.fullmatch(r"t-[1-9][0-9]{0,14}", task_id):
        cause = f"{task_id!r} is not a task's ID, which looks like t-12."
        raise CommsError("MALFORMED_ID", cause, "Copy one from comms task list.")
    return int(task_id[2:])


def select(store: Store, condition: str, **values: object) -> Iterator[Row]:
    for columns in store.read(f"SELECT * FROM tasks WHERE {condition}", **values):
        row = Row(*columns)
        for index, field in enumerate(fields(Row)):
            if field.type == list[str]:
                setattr(row, field.name, unpack_words(columns[index]))
        yield row


def save(store: Store, row: Row) -> None:
    columns = asdict(row)
    for name, value in columns.items():
        if isinstance(value, list):
            columns[name] = pack_words(value)
    store.write(f"REPLACE INTO tasks VALUES (:{', :'.join(columns)})", **columns)
