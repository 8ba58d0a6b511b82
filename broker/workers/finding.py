"""Which run a request names, and whether its caller may control it."""

import re
from collections.abc import Callable

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.workers import NamedWorker

from ..server.connection import Call
from ..sessions.directory import Directory
from .runs import Run, Runs

_TASK = re.compile(r"t-[1-9][0-9]{0,14}")


class Finder:
    def __init__(
        self, directory: Directory, runs: Runs, worker_of: Callable[[str], Run | None]
    ) -> None:
        """`worker_of` gives the latest run that attempted a task."""
        self._directory = directory
        self._sessions = directory.sessions
        self._runs = runs
        self._worker_of = worker_of

    def is_visible(self, call: Call, run: Run) -> bool:
        return call.human or self._sessions[run.id].scope == call.connection.scope

    def find(self, call: Call, named: NamedWorker) -> Run:
        """By its ID, its task's or its exact name. By default, the latest generation."""
        if exact := self._runs.get(named.worker):
            found = [exact]
        elif _TASK.fullmatch(named.worker) and (attempt := self._worker_of(named.worker)):
            found = [attempt]
        else:
            bearers = [s for s in self._directory.named(named.worker) if s.name == named.worker]
            runs = filter(None, (self._runs.get(session.id) for session in bearers))
            found = sorted(runs, key=lambda run: run.seq)
        found = [run for run in found if self.is_visible(call, run)]
        if len(found) > 1:
            ids = ", ".join(run.id for run in found[-20:])
            raise CommsError("AMBIGUOUS_PEER", f"{len(found)} workers have that name: {ids}.")
        if not found and _TASK.fullmatch(named.worker):
            fix = Hint("To see where it stands: {}", Do("task show", named.worker))
            raise CommsError("UNKNOWN_WORKER", f"No worker has had {named.worker}.", fix)
        if not found:
            raise CommsError("UNKNOWN_WORKER", f"No worker is called {named.worker!r}.")
        if not (run := self._runs.get(found[0].id, named.generation)):
            raise _stale(found[0], named.generation)
        return run

    def controlled(self, call: Call, named: NamedWorker, by_ancestors: bool = False) -> Run:
        run = self.find(call, named)
        self.check_control(call, run, by_ancestors)
        latest = self._runs.get(run.id)
        if latest and latest.generation != named.generation:
            raise _stale(latest, named.generation)
        return run

    def check_control(self, call: Call, run: Run, by_ancestors: bool = False) -> None:
        above = [run.recipient, run.parent]
        while by_ancestors and (parent := self._runs.get(above[-1])):
            above.append(parent.parent)
        if not call.human and call.session.id not in above:
            raise CommsError("HUMAN_REQUIRED", f"Only its parent or a person can control {run.id}.")


def _stale(latest: Run, generation: int | None) -> CommsError:
    cause = f"{latest.id} is at generation {latest.generation}, not {generation}."
    return CommsError("STALE", cause)
