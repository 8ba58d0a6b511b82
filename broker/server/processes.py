"""Which of the clients' processes live, and when they exit.

The broker knows a process by its name, `PID:START`, so that a reused pid is not mistaken for it.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from comms.system import identity, processes

if TYPE_CHECKING:
    from comms.system.processes.table import Descriptor

POLL_SECONDS = 0.4  # only where the system cannot tell of an exit
NAMESPACE = identity.pid_namespace()


def identify(pid: int | None, namespace: str = "") -> str | None:
    """The process's name, or None if it is not running or is hidden from the broker.

    `namespace` is the one that the pid belongs to. A sandbox or a container numbers its processes
    for itself, and its pid 2 is a stranger out here.
    """
    table = processes.current()
    if pid and is_foreign(namespace):
        pid = table.translate(pid, namespace)
    process = table.read(pid) if pid else None
    return process.name if process else None


def is_foreign(namespace: str) -> bool:
    return namespace not in ("", NAMESPACE)


def pid_of(process: str) -> int:
    return int(process.partition(":")[0])


def lives(process: str) -> bool:
    return identify(pid_of(process)) == process


def ancestors(pid: int) -> list[int]:
    """Nearest first."""
    return [process.pid for process in processes.current().ancestors(pid)]


@dataclass
class _Watch:
    descriptor: Descriptor | None
    callbacks: list[Callable[[], None]] = field(default_factory=list)
    poll: asyncio.TimerHandle | None = None


class Exits:
    """Tells of a process's exit the moment that it happens, or soon after on an old kernel."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._watched: dict[str, _Watch] = {}

    def watch(self, process: str | None, on_exit: Callable[[], None]) -> Callable[[], None] | None:
        """Returns the function that ends the watch, or None if the process is already gone."""
        if process is None or not (process in self._watched or self._begin(process)):
            return None
        watch = self._watched[process]
        watch.callbacks.append(on_exit)

        def unwatch() -> None:
            if on_exit in watch.callbacks:
                watch.callbacks.remove(on_exit)
            if not watch.callbacks and self._watched.get(process) is watch:
                self._end(process)

        return unwatch

    def _begin(self, process: str) -> bool:
        # The descriptor comes first: once the name is checked, it is known to be that process's.
        descriptor = processes.current().exit_descriptor(pid_of(process))
        if not lives(process):
            if descriptor:
                descriptor.close()
            return False
        watch = self._watched[process] = _Watch(descriptor)
        if descriptor:
            self._loop.add_reader(descriptor, self._end, process)
        else:
            watch.poll = self._loop.call_later(POLL_SECONDS, self._poll, process)
        return True

    def _poll(self, process: str) -> None:
        if lives(process):
            self._watched[process].poll = self._loop.call_later(POLL_SECONDS, self._poll, process)
        else:
            self._end(process)

    def _end(self, process: str) -> None:
        watch = self._watched.pop(process)
        if watch.poll:
            watch.poll.cancel()
        if watch.descriptor:
            self._loop.remove_reader(watch.descriptor)
            watch.descriptor.close()
        while watch.callbacks:  # one of them may end another's watch
            watch.callbacks.pop()()
