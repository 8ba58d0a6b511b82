"""The machines that this one is, or was, paired with.

A removed machine keeps its row: its history names it, and if the same keys pair again, the
numbering between the two goes on from where it was.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

from comms.net.sequence import ORIGIN, Seq
from comms.protocol.errors import CommsError

from ..server.changes import Changes
from ..store.database import Store, Table
from ..store.undo import Undoable, UndoableDict

_LABEL_CHARS = 32


@dataclass(eq=False, slots=True)
class Machine(Undoable):
    """The columns of `machines`, which migrations 3 and 4 describe."""

    id: str
    keys: bytes
    label: str = ""
    paired_as: str = ""
    route: str = ""
    command: str = ""
    env: str = ""
    cwd: str = ""
    trusted: int = 0
    removed: int = 0
    present: str = ""
    seen_at: float | None = None
    have: Seq = ORIGIN
    base: Seq = ORIGIN
    handed: Seq = ORIGIN
    lost_here: int = 0
    lost_there: int = 0
    repeats_through: Seq = ORIGIN

    def qualify(self, theirs: str) -> str:
        """The ID here of one of its sessions, or of a message that it made."""
        return f"{theirs}@{self.id}"


def unqualified(ours: str) -> str:
    return ours.rpartition("@")[0]


_MACHINES = Table("machines", [field.name for field in fields(Machine)])


class Machines:
    def __init__(self, store: Store, changes: Changes) -> None:
        self._store, self._changes = store, changes
        self.by_id: UndoableDict[str, Machine] = UndoableDict()
        for columns in store.read(f"SELECT {_MACHINES.columns} FROM machines"):
            self.by_id[columns[0]] = Machine(*columns)

    def paired(self) -> Iterator[Machine]:
        return (machine for machine in self.by_id.values() if not machine.removed)

    def find(self, name: str) -> Machine | None:
        """A paired machine, by its ID or else its label."""
        machine = self.by_id.get(name)
        if machine and not machine.removed:
            return machine
        return next((machine for machine in self.paired() if machine.label == name), None)

    def named(self, name: str) -> Machine:
        if machine := self.find(name):
            return machine
        raise CommsError("UNKNOWN_MACHINE", f"No paired machine is called {name!r}.")

    def free_label(self, wanted: str, machine_id: str) -> str:
        """A new key never takes over the label of another machine."""
        label, number = wanted, 1
        while (holder := self.find(label)) and holder.id != machine_id:
            number += 1
            label = f"{wanted[: _LABEL_CHARS - 1 - len(str(number))]}-{number}"
        return label

    def save(self, machine: Machine, **values: Any) -> None:
        """Change what people see of it. A new machine is added."""
        for name, value in values.items():
            setattr(machine, name, value)
        self.by_id[machine.id] = machine
        self._store.replace(_MACHINES, machine)
        self._changes.touch()

    def save_numbers(self, machine: Machine, have: Seq, base: Seq, handed: Seq) -> None:
        if (have, base, handed) == (machine.have, machine.base, machine.handed):
            return
        machine.have, machine.base, machine.handed = have, base, handed
        self._store.write(
            "UPDATE machines SET have = :have, base = :base, handed = :handed WHERE id = :id",
            have=have,
            base=base,
            handed=handed,
            id=machine.id,
        )
