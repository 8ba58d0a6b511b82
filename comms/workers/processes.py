"""Find and end the processes of a worker. Its supervisor does this, or else the broker.

Hosts give their shell commands process groups of their own, so one group is not enough. A process
belongs to a worker if it is in the supervisor's process session, has the worker's ID in its
environment, or descends from such a process.
"""

import contextlib
import os
import signal
import time
from dataclasses import dataclass, field

import psutil

WORKER = "COMMS_WORKER"
GRACE_SECONDS = 3.0  # after SIGTERM, and again after SIGKILL


@dataclass
class Family:
    worker_id: str
    leader: int | None  # the supervisor's pid, which names the process session
    # False if the supervisor went unwatched for a while: its pid may have served another since.
    certain: bool
    since: float
    _known: set[psutil.Process] = field(default_factory=set)

    def end(self) -> list[int]:
        """Returns the pids that may still be the worker's. It blocks, but for a finite time."""
        if self.since < psutil.boot_time() and not self.certain:
            return []
        for number in (signal.SIGTERM, signal.SIGKILL):
            told: set[psutil.Process] = set()
            deadline, pause = time.monotonic() + GRACE_SECONDS, 0.01
            while True:
                ours, doubtful = self._look()
                if not ours:
                    return sorted(process.pid for process in doubtful)
                for process in ours - told:
                    with contextlib.suppress(psutil.Error):
                        process.send_signal(number)  # psutil checks that the pid is not reused
                told |= ours
                if time.monotonic() > deadline:
                    break
                time.sleep(pause := min(0.2, 2 * pause))
        return sorted(process.pid for process in set.union(*self._look()))

    def _look(self) -> tuple[set[psutil.Process], set[psutil.Process]]:
        """The living processes that are the worker's, and those that only may be."""
        ours, in_session = set(), set()
        children: dict[int, list[psutil.Process]] = {}
        for pid in set(psutil.pids()) - {os.getpid()}:
            with contextlib.suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if process.status() == psutil.STATUS_ZOMBIE:
                    continue
                children.setdefault(process.ppid(), []).append(process)
                if os.getsid(pid) == self.leader:
                    in_session.add(process)
                if process in self._known or process.environ().get(WORKER) == self.worker_id:
                    ours.add(process)
        self.certain |= not ours.isdisjoint(in_session)
        line = list(ours | in_session if self.certain else ours)
        for process in line:
            line += children.pop(process.pid, ())
        self._known = set(line)
        return self._known, in_session - self._known
