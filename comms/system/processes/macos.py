"""Processes on macOS, through psutil and kqueue. It has been run only against a fake of them."""

from __future__ import annotations

import contextlib
import os
import select
from typing import TYPE_CHECKING, Any, cast

import psutil

from comms.system.processes.table import Process, Table

if TYPE_CHECKING:
    from comms.system.processes.table import Descriptor

# For a process that is protected or just exiting, psutil's C code raises more than its own errors.
_REFUSED = (psutil.Error, OSError, RuntimeError, SystemError)


class MacTable(Table):
    def pids(self) -> list[int]:
        return psutil.pids()

    def read(self, pid: int) -> Process | None:
        if pid <= 0:  # psutil lists the kernel as pid 0, and getsid(0) gives our own session
            return None
        try:
            found = psutil.Process(pid)
            if found.status() == psutil.STATUS_ZOMBIE:
                return None
            return Process(pid, _start(found), found.ppid(), _session(pid), found.name())
        except _REFUSED:
            return None

    def environment(self, pid: int) -> dict[str, str]:
        try:
            return psutil.Process(pid).environ()
        except _REFUSED:
            return {}

    def listens(self, pid: int) -> bool:
        try:
            sockets = psutil.Process(pid).net_connections("unix")
        except _REFUSED:
            return False
        # psutil gives no state for a Unix socket. A client's has no address of its own.
        return any(socket.laddr for socket in sockets)

    def signal(self, process: Process, number: int) -> None:
        with contextlib.suppress(*_REFUSED):
            found = psutil.Process(process.pid)
            if _start(found) == process.start:
                found.send_signal(number)

    def exit_descriptor(self, pid: int) -> Descriptor | None:
        bsd: Any = select  # these names are unknown to a type checker on Linux
        try:
            queue = bsd.kqueue()
        except OSError:
            return None
        try:
            queue.control([bsd.kevent(pid, bsd.KQ_FILTER_PROC, fflags=bsd.KQ_NOTE_EXIT)], 0)
        except OSError:
            queue.close()
            return None
        return cast("Descriptor", queue)

    def booted_at(self) -> float:
        return psutil.boot_time()


def _start(process: Any) -> str:
    """The kernel's own record, by which psutil itself tells processes apart.

    In recent releases create_time() adds any step of the clock since psutil was imported, so that
    two readers, or one reader twice, would disagree.
    """
    return str(process._ident[1])


def _session(pid: int) -> int:
    try:
        return os.getsid(pid)
    except PermissionError:  # getsid(2) may refuse for a process in another session
        return 0
