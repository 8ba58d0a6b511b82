"""A fake of what `MacTable` calls, with the habits of psutil and of the macOS system calls.

- psutil._psosx.pids() lists pid 0, whose parent is itself and whose child is launchd.
- getsid(2): pid 0 means the caller.
- psutil's create_time() adds the size of any step of the clock; its `_ident` does not.
- environ() is empty for a protected program, and raises for another user's or an exiting one.
- kqueue(2): registering a process that has gone fails with ESRCH.
"""

import contextlib
import os
import signal
import socket
from dataclasses import dataclass, field
from types import SimpleNamespace

import psutil

from comms.system import processes
from comms.system.processes import macos


@dataclass
class Program:
    pid: int
    parent: int
    session: int
    environment: dict | Exception = field(default_factory=dict)
    address: str = ""  # of a Unix socket that it has bound
    name: str = "program"
    started: float = 1000.0
    ends_on: tuple = (signal.SIGTERM, signal.SIGKILL)


class Mac:
    def __init__(self, monkeypatch):
        self.programs, self.signals, self.clock_step = {}, [], 0.0
        self._watchers = {}
        self.run(0, parent=0, session=0, environment=psutil.AccessDenied(0))
        self.run(1, parent=0, session=1, environment=psutil.AccessDenied(1))
        self.me = self.run(os.getpid(), parent=1, session=os.getpid())
        fake_psutil = SimpleNamespace(
            Process=self._process,
            pids=lambda: list(self.programs),
            boot_time=lambda: self.clock_step,
            STATUS_ZOMBIE=psutil.STATUS_ZOMBIE,
        )
        fake_select = SimpleNamespace(
            kqueue=self._kqueue, kevent=lambda pid, kind, fflags: pid, KQ_FILTER_PROC=-5
        )
        fake_select.KQ_NOTE_EXIT = 0x80000000
        monkeypatch.setattr(macos, "psutil", fake_psutil)
        monkeypatch.setattr(macos, "select", fake_select)
        monkeypatch.setattr(macos, "os", SimpleNamespace(getsid=self._getsid))
        monkeypatch.setattr(processes, "_current", macos.MacTable())

    def run(self, pid, **facts):
        self.programs[pid] = Program(pid, **facts)
        return self.programs[pid]

    def exit(self, pid):
        del self.programs[pid]
        for child in self.programs.values():
            if child.parent == pid:
                child.parent = 1
        for watcher in self._watchers.pop(pid, ()):
            watcher.close()

    def _getsid(self, pid):
        if pid not in self.programs:
            raise ProcessLookupError
        return self.programs[pid or self.me.pid].session

    def _process(self, pid):
        if not (program := self.programs.get(pid)):
            raise psutil.NoSuchProcess(pid)

        def environ():
            if isinstance(program.environment, Exception):
                raise program.environment
            return program.environment

        def send_signal(number):
            self.signals.append((pid, number))
            if number in program.ends_on:
                self.exit(pid)

        return SimpleNamespace(
            _ident=(pid, program.started),
            create_time=lambda: program.started + abs(self.clock_step),
            status=lambda: psutil.STATUS_RUNNING,
            ppid=lambda: program.parent,
            name=lambda: program.name,
            environ=environ,
            net_connections=lambda kind: [SimpleNamespace(laddr=program.address)],
            send_signal=send_signal,
        )

    def _kqueue(self):
        ours, theirs = socket.socketpair()

        def control(changes, count):
            if changes[0] not in self.programs:
                raise ProcessLookupError
            self._watchers.setdefault(changes[0], []).append(ours)

        def close():
            with contextlib.closing(ours):
                theirs.close()

        return SimpleNamespace(control=control, fileno=theirs.fileno, close=close)
