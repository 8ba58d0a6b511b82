"""Which processes live. One is named `PID:START`, so that a reused pid is not mistaken for it."""

import os
import select
import sys
from collections.abc import Callable
from typing import Protocol

from .turn import Turn


def identify(pid: int | None) -> str | None:
    """The process's name, or None if it is not running."""
    if not pid:
        return None
    if sys.platform == "linux":
        # psutil adds the boot time to this start, and the boot time moves when the clock is set.
        try:
            with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
                fields = stat.read(1024).rpartition(b")")[2].split()
        except OSError:
            return None
        thread = fields[35] == b"-1"  # a pid from inside a sandbox may name anything out here
        return None if thread or fields[0] in (b"Z", b"X") else f"{pid}:{int(fields[19])}"
    else:
        import psutil

        try:
            process = psutil.Process(pid)
            zombie = process.status() == psutil.STATUS_ZOMBIE
            return None if zombie else f"{pid}:{process.create_time()}"
        except psutil.Error:
            return None


def pid_of(process: str) -> int:
    return int(process.partition(":")[0])


def ancestors(pid: int) -> set[int]:
    import psutil

    try:
        return {parent.pid for parent in psutil.Process(pid).parents()}
    except psutil.Error:
        return set()


class _Descriptor(Protocol):
    def fileno(self) -> int: ...
    def close(self) -> None: ...


def _exit_descriptor(pid: int) -> _Descriptor:
    """A descriptor that becomes readable when the process exits."""
    if sys.platform == "linux":
        return open(os.pidfd_open(pid), "rb", buffering=0)
    else:
        queue = select.kqueue()
        queue.control([select.kevent(pid, select.KQ_FILTER_PROC, fflags=select.KQ_NOTE_EXIT)], 0)
        return queue


class Exits:
    """Tells of a process's exit the moment that it happens, without polling."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._watched: dict[str, tuple[_Descriptor, list[Callable[[], None]]]] = {}

    def watch(self, process: str | None, on_exit: Callable[[], None]) -> Callable[[], None] | None:
        """Returns the function that ends the watch, or None if the process is already gone."""
        if process is None:
            return None
        if process not in self._watched:
            try:
                descriptor = _exit_descriptor(pid_of(process))
            except OSError:
                if identify(pid_of(process)) == process:
                    raise
                return None  # it has gone, and its pid is free or now a thread's
            if identify(pid_of(process)) != process:
                descriptor.close()
                return None
            self._watched[process] = descriptor, []
            self._turn.loop.add_reader(descriptor, self._turn.run, self._exited, process)
        callbacks = self._watched[process][1]
        callbacks.append(on_exit)

        def unwatch() -> None:
            if on_exit in callbacks:
                callbacks.remove(on_exit)
                if not callbacks and process in self._watched:
                    self._exited(process)

        return unwatch

    def _exited(self, process: str) -> None:
        descriptor, callbacks = self._watched.pop(process)
        self._turn.loop.remove_reader(descriptor)
        descriptor.close()
        while callbacks:
            callbacks.pop()()
