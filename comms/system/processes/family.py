"""Find and end the processes of a worker. Its supervisor does this, or else the broker.

Hosts give their shell commands process groups of their own, so one group is not enough. A process
is proved to be the worker's if it is in the supervisor's process session, has the worker's ID and
home in its environment, or descends from such a process. Nothing else is ever signalled. The home
matters because one that was copied or restored from another has the same workers.

One kind is spared even so. A process that has left the session and listens on a Unix socket may
be serving the person by now: it is the tmux server that holds their panes, or their ssh-agent.
"""

import os
import signal
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from comms.protocol.inert import one_line
from comms.system import processes, tmux
from comms.system.home import Home
from comms.system.identity import WORKER
from comms.system.processes.table import Process, Table

GRACE_SECONDS = 3.0  # after SIGTERM, and again after SIGKILL


@dataclass
class Family:
    home: Home | None  # None if the mark names no worker
    worker_id: str
    leader: int | None  # the supervisor's pid, which names the process session
    # False if the supervisor went unwatched for a while: its pid may have served another since.
    certain: bool
    since: float
    mark: str = WORKER  # the variable that holds the ID. A step's commands have their own.
    spared: list[str] = field(default_factory=list)  # after `end`: the servers left running
    table: Table = field(default_factory=processes.current)
    _known: set[str] = field(default_factory=set)  # proved once, even if their parent has gone

    def end(self) -> list[int]:
        """Returns the pids that may still be the worker's. It blocks, but for a finite time."""
        for number in (signal.SIGTERM, signal.SIGKILL):
            told: set[str] = set()
            deadline, pause = time.monotonic() + GRACE_SECONDS, 0.01
            while True:
                ours, doubtful = self._look()
                if not ours:
                    return sorted(process.pid for process in doubtful)
                for process in ours:
                    if process.name not in told:
                        told.add(process.name)
                        self.table.signal(process, number)
                if time.monotonic() > deadline:
                    break
                pause = min(0.2, 2 * pause)
                time.sleep(pause)
        ours, doubtful = self._look()
        return sorted(process.pid for process in ours | doubtful)

    def _look(self) -> tuple[set[Process], set[Process]]:
        """The living processes that are to end, and those that only may be the worker's."""
        living = [process for process in self.table.everything() if process.pid != os.getpid()]
        in_session = {process for process in living if process.session == self.leader}
        proved = {process for process in living if self._is_marked(process)}
        if proved & in_session:
            self.certain = True  # so the session's number has not passed to a stranger
        if self.certain:
            proved |= in_session
        proved = _with_descendants(proved, living)
        self._known = {process.name for process in proved}

        doubtful = in_session - proved
        if self.since < self.table.booted_at():
            doubtful = set()  # nothing of the worker's has outlived a restart of the machine
        return proved - self._spare(proved - in_session), doubtful

    def _is_marked(self, process: Process) -> bool:
        if process.name in self._known:
            return True
        variables = self.table.environment(process.pid)
        if variables.get(self.mark) != self.worker_id:
            return False
        return not (self.home and self.home.is_foreign(variables))

    def _spare(self, detached: set[Process]) -> set[Process]:
        """The servers among these, and all that they have started."""
        servers = {process for process in detached if self.table.listens(process.pid)}
        if not servers:
            self.spared = []
            return set()
        pids = {server.pid for server in servers}
        self.spared = sorted(
            f"{one_line(server.command)} (pid {server.pid})"
            for server in servers
            if server.parent not in pids  # its children may have inherited the socket
        )
        spared = _with_descendants(servers, detached)
        # A job that the person left running in a pane has lost its parent, but not these ties.
        sessions = {process.session for process in spared if process.pid == process.session}
        for process in detached - spared:
            in_pane = tmux.server_of(self.table.environment(process.pid)) in pids
            if in_pane or process.session in sessions:
                spared.add(process)
        return _with_descendants(spared, detached)


def _with_descendants(roots: set[Process], among: Iterable[Process]) -> set[Process]:
    children: dict[int, list[Process]] = {}
    for process in among:
        children.setdefault(process.parent, []).append(process)
    line = list(roots)
    for process in line:
        line += children.pop(process.pid, ())
    return set(line)
