"""Reviving a parked worker as its next generation: by a follow-up, or by plain mail.

Either way a client has to start the supervisor. One that sent mail did not set out to, so it is
told by a `launch` in its call's progress, and only if its hello said that it obeys that.
"""

import time
from weakref import WeakSet

from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.sessions import Hello
from comms.protocol.operations.workers import FollowUp
from comms.system.config import ConfigFile

from ..consent.contacts import Contacts
from ..mail import rows
from ..mail.post import Letter, first_line
from ..mail.rows import BARE
from ..server.connection import Call, Connection
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import Directory
from ..store.database import Store
from .finding import Finder
from .life import Workers
from .runs import Run
from .starting import Tasks, introduce_siblings

_KEPT = ("id", "parent", "depth", "context", "plan", "shown", "deepest", "worktree", "siblings")


class FollowUps:
    def __init__(
        self,
        store: Store,
        config: ConfigFile,
        directory: Directory,
        contacts: Contacts,
        workers: Workers,
        finder: Finder,
        tasks: Tasks,
    ) -> None:
        self._store, self._config, self._directory = store, config, directory
        self._contacts, self._finder, self._tasks = contacts, finder, tasks
        self._workers, self._runs = workers, workers.runs
        self._launchers: WeakSet[Connection] = WeakSet()  # it is no matter if a hello rolls back

    @handles(FollowUp)
    def follow_up(self, call: Call, request: FollowUp) -> Done:
        earlier = self._runs.assigned(request.id)
        if earlier and earlier.id == request.worker:
            return Done()
        if earlier:
            raise CommsError("ID_REUSED", f"Another message already has the ID {request.id}.")
        last = self._finder.controlled(call, request)
        if last.state != "parked":
            fix = "Steer it, or wait for it." if last.live else "End the processes that it left."
            raise CommsError("WORKER_STATE", f"{last.id} is {last.state}, not parked.", fix)
        self._check(last)
        run = self._next(last, self._asker(call, last), request.id, first_line(request.text))
        run.schema = request.json_schema
        if request.task is not None:
            self._tasks.check_run(call, request.task, request.task_revision)
            self._tasks.assign(call, request.task, run)
        self._enqueue(call, run, request.text)
        return Done()

    # By mail

    def entered(self, connection: Connection, session: Session, hello: Hello) -> None:
        if hello.launches:
            self._launchers.add(connection)

    def revives(self, call: Call, letter: Letter) -> bool:
        return not letter.draft.automatic and bool(self._parked(call, letter.recipient.id))

    def posted(self, call: Call, message_id: str) -> None:
        """A send or ask has its message stored. It may be a repeat, after a restart."""
        if call.connection not in self._launchers or not self._runs.any:
            return
        run = self._runs.assigned(message_id) or self._revive(call, message_id)
        if run and run.live and not run.supervisor:
            scope = self._directory.sessions[run.id].scope
            call.progress(launch=[f"{run.id}:{run.generation}"], scope=scope)

    def _revive(self, call: Call, message_id: str) -> Run | None:
        row = rows.find(self._store, "id", message_id, BARE)
        if not row or row.state != "stored" or row.automatic or row.quiet:
            return None
        if not (last := self._parked(call, row.recipient)):
            return None
        self._check(last)  # a refusal takes the message back too
        stub = rows.find_stub(self._store, "id", message_id)
        assert stub
        run = self._next(last, row.sender, message_id, stub.subject)
        self._enqueue(call, run, None)
        # So that it is not offline, which would end an ask, before its supervisor has connected.
        self._directory.update(self._directory.sessions[run.id], shell=call.connection.process)
        return run

    def _parked(self, call: Call, session_id: str) -> Run | None:
        """The run that this caller's mail would revive."""
        if call.connection not in self._launchers:
            return None
        if self._directory.sessions[session_id].kind != "worker":
            return None
        run = self._runs.get(session_id)
        if run and run.state == "parked" and (call.human or call.session.id == run.parent):
            return run
        return None

    # Both ways

    def _check(self, last: Run) -> None:
        from . import spawning

        spawning.check_room(self._runs, 1)
        spawning.check_revival(self._config.strict(), self._runs, last)

    def _asker(self, call: Call, last: Run) -> str:
        """A person who asks from another session gets the result there, if mail can reach it."""
        me = call.connection.session
        if not me or me.id == last.parent or me.scope != self._directory.sessions[last.id].scope:
            return last.parent
        if self._contacts.stance(me.id, last.id) is None:
            self._contacts.approve(me.id, last.id, "accept")
        return me.id

    def _next(self, last: Run, asker: str, assignment: str, subject: str) -> Run:
        return Run(
            seq=self._runs.next_seq(),
            generation=last.generation + 1,
            assignment=assignment,
            subject=subject,
            schema=None,
            queued_at=time.time(),
            asker=None if asker == last.parent else asker,
            **{name: getattr(last, name) for name in _KEPT},
        )

    def _enqueue(self, call: Call, run: Run, text: str | None) -> None:
        introduce_siblings(self._contacts, self._runs, run)
        self._workers.enqueue(run, text, call.connection.process)
        self._workers.schedule()
