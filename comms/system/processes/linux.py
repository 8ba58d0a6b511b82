"""Processes on Linux, from /proc as proc(5) describes it.

psutil would do, but it is slow to import, and its start times move when the clock is set.
"""

from __future__ import annotations

import os
import time

from comms.system.processes.table import Process, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.system.processes.table import Descriptor

_PIDFD_OPEN = 434  # the system call's number on x86, ARM, RISC-V, PowerPC and s390
_LISTENING = b"00010000"  # the flags of a listening socket in /proc/net/unix


class LinuxTable(Table):
    def pids(self) -> list[int]:
        if _link("/proc/self") != str(os.getpid()):
            return []  # this is another namespace's /proc: a signal to its pids would go astray
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]

    def read(self, pid: int) -> Process | None:
        head, _, tail = _read(f"/proc/{pid}/stat").rpartition(b")")
        if not (fields := tail.split()):
            return None
        state, parent, _, session = fields[:4]
        start, exit_signal = fields[19], fields[35]
        if state in (b"Z", b"X") or exit_signal == b"-1":  # only a thread has no exit signal
            return None
        command = head.partition(b"(")[2].decode(errors="replace")
        return Process(pid, start.decode(), int(parent), int(session), command)

    def environment(self, pid: int) -> dict[str, str]:
        entries = os.fsdecode(_read(f"/proc/{pid}/environ")).split("\0")
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)

    def listens(self, pid: int) -> bool:
        try:
            held = {_link(f"/proc/{pid}/fd/{fd}") for fd in os.listdir(f"/proc/{pid}/fd")}
        except OSError:
            return False
        for line in _read(f"/proc/{pid}/net/unix").splitlines():
            fields = line.split()  # Num RefCount Protocol Flags Type St Inode Path
            if fields[3:4] == [_LISTENING] and f"socket:[{os.fsdecode(fields[6])}]" in held:
                return True
        return False

    def signal(self, process: Process, number: int) -> None:
        now = self.read(process.pid)
        if now and now.start == process.start:
            try:
                os.kill(process.pid, number)
            except (ProcessLookupError, PermissionError):
                return

    def exit_descriptor(self, pid: int) -> Descriptor | None:
        try:
            return open(_pidfd_open(pid), "rb", buffering=0)
        except (OSError, ImportError):
            return None  # a kernel before 5.3, a seccomp filter, or no descriptor to spare

    def booted_at(self) -> float:
        return time.time() - float(_read("/proc/uptime").partition(b" ")[0] or "inf")

    def translate(self, pid: int, namespace: str) -> int | None:
        for ours in self.pids():
            if _link(f"/proc/{ours}/ns/pid") != namespace:
                continue
            # NSpid lists a process's pids, from our namespace down to its own.
            listed = _read(f"/proc/{ours}/status").partition(b"\nNSpid:")[2].partition(b"\n")[0]
            if listed.split()[-1:] == [b"%d" % pid]:
                return ours
        return None


def _pidfd_open(pid: int) -> int:
    if hasattr(os, "pidfd_open"):
        return os.pidfd_open(pid)
    # conda-forge and uv build Python against headers that are older than the call.
    import ctypes

    libc = ctypes.CDLL(None, use_errno=True)
    descriptor: int = libc.syscall(*map(ctypes.c_long, (_PIDFD_OPEN, pid, 0)))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open failed")
    return descriptor


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
