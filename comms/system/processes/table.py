"""The interface to a system's processes.

A pid is reused, so a process is known by its pid and its start together. Any process may end or
refuse a look at any moment: then these methods answer with nothing, and never raise.
"""

from __future__ import annotations

from abc import ABC, abstractmethod

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Protocol

    class Descriptor(Protocol):
        def fileno(self) -> int: ...
        def close(self) -> None: ...


class Process:
    """A living process, as it was when it was read."""

    def __init__(self, pid: int, start: str, parent: int, session: int, command: str) -> None:
        self.pid = pid
        self.start = start  # only fit to compare; setting the clock does not change it
        self.parent = parent
        self.session = session  # the pid that leads its process session; 0 if that is hidden
        self.command = command  # a short name, for a person

    @property
    def name(self) -> str:
        """`PID:START`, which names no other process before or after."""
        return f"{self.pid}:{self.start}"


class Table(ABC):
    @abstractmethod
    def pids(self) -> list[int]: ...

    @abstractmethod
    def read(self, pid: int) -> Process | None:
        """None for a zombie or a thread, and for pid 0, which system calls take to mean "me"."""

    @abstractmethod
    def environment(self, pid: int) -> dict[str, str]:
        """The variables that it started with. Empty if the system withholds them."""

    @abstractmethod
    def listens(self, pid: int) -> bool:
        """Whether it listens on a Unix socket."""

    @abstractmethod
    def signal(self, process: Process, number: int) -> None:
        """Does nothing if the process has gone, even if another has its pid by now."""

    @abstractmethod
    def exit_descriptor(self, pid: int) -> Descriptor | None:
        """Becomes readable when that pid's process exits. None if the system gives none."""

    @abstractmethod
    def booted_at(self) -> float: ...

    def translate(self, pid: int, namespace: str) -> int | None:
        """Our number for the process that has that pid in another PID namespace, if we see it."""
        return None

    def everything(self) -> list[Process]:
        return [process for pid in self.pids() if (process := self.read(pid))]

    def ancestors(self, pid: int) -> Iterator[Process]:
        """Its parent, that one's parent, and so on, as far as they can be seen."""
        seen = {pid}  # pids that are reused during the walk could close a circle
        process = self.read(pid)
        while process and process.parent not in seen:
            seen.add(process.parent)
            if process := self.read(process.parent):
                yield process
