"""Reviving a parked worker as its next generation: by a follow-up, or by plain mail.

Either way a client has to start the supervisor. One that sent mail did not set out to, so it is
told by a `launch` in its call's progress, and only if its hello said that it obeys that.
"""

import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.workers import FollowUp, Queued
from comms.protocol.records import Card, Draft
from comms.system.config import ConfigFile

from ..consent.contacts import Contacts
from ..mail import rows
from ..mail.post import first_line
from ..mail.rows import BARE
from ..server.connection import Call
from ..server.router import handles
from ..sessions.directory import Directory
from ..store.database import Store
from .finding import Finder
from .life import Workers
from .permits import SPAWN, Permits
from .revivals import Revivals
from .runs import Run
from .starting import Tasks, introduce_siblings

_KEPT = (
    *("id", "parent", "depth", "context", "charter", "plan", "terms", "reviewer"),
    *("shown", "deepest", "worktree", "merged", "siblings"),
)


class FollowUps:
    def __init__(
        self,
        store: Store,
        config: ConfigFile,
        directory: Directory,
        contacts: Contacts,
        permits: Permits,
        workers: Workers,
        finder: Finder,
        revivals: Revivals,
        tasks: Tasks,
    ) -> None:
        self._store = store
        self._config = config
        self._directory = directory
        self._contacts = contacts
        self._permits = permits
        self._workers = workers
        self._runs = workers.runs
        self._finder = finder
        self._revivals = revivals
        self._tasks = tasks

    @handles(FollowUp)
    def follow_up(self, call: Call, request: FollowUp) -> Queued | None:
        if self.earlier(request.id, request.worker):
            return self.queued(call)
        last = self._finder.controlled(call, request)
        run = self.next(last, self.asker(call, last), request.id)
        run.schema = request.json_schema
        text = request.text
        if request.task is not None:
            self._tasks.check_run(call, request.task, request.task_revision)
            told = self._tasks.text(call, request.task, run, text)
            text = told.text
            # A follow-up has no card, but text that nobody approved must not reach a model unseen.
            key = SPAWN.key(last.id, text)
            if told.strangers and not self._permits.use(call, key):
                name = self._directory.sessions[last.id].name
                title = f"give {request.task} to the worker {name}"
                card = Card(id="", title=title, yes="It gets this text.", no="Nothing starts.")
                self._tasks.annotate(card, request.task, run, told)
                self._permits.seek(
                    call, key, card, request.approval, lambda: self.follow_up(call, request)
                )
                return None
            self._tasks.assign(call, request.task, run)
        self.enqueue(call, run, text)
        return self.queued(call)

    def earlier(self, assignment: str, worker_id: str | None = None) -> Run | None:
        """The run that a repeated call has queued already."""
        run = self._runs.assigned(assignment)
        if run and worker_id not in (None, run.id):
            raise CommsError("ID_REUSED", f"Another message already has the ID {assignment}.")
        return run

    def queued(self, call: Call) -> Queued:
        me = call.connection.session
        return Queued(launch=not (me and self._workers.launches_for(me.id)))

    def posted(self, call: Call, message_id: str) -> None:
        """A send or ask has its message stored. It may be a repeat, after a restart."""
        if not self._revivals.launches(call) or not self._runs.any:
            return
        run = self._runs.assigned(message_id) or self._revive(call, message_id)
        if run and run.live and not run.supervisor and not run.launcher:
            call.progress(launch=[run.name], scope=self._directory.sessions[run.id].scope)

    def _revive(self, call: Call, message_id: str) -> Run | None:
        row = rows.find(self._store, "id", message_id, BARE)
        if not row or row.state != "stored" or row.automatic or row.quiet:
            return None
        if not (last := self._revivals.parked(call, row.recipient)):
            return None
        run = self.next(last, row.sender, message_id)  # a refusal takes the message back too
        whole = rows.find(self._store, "id", message_id)
        assert whole
        # A reply has the subject of the result that it answers, which says nothing of this work.
        run.subject = first_line(whole.text) if whole.reply_to else whole.subject
        self._queue(call, run, None)
        # So that it is not offline, which would end an ask, before its supervisor has connected.
        self._directory.update(self._directory.sessions[run.id], shell=call.connection.process)
        return run

    def asker(self, call: Call, last: Run) -> str:
        """A person who asks from another session gets the result there, if mail can reach it."""
        me = call.connection.session
        if not me or me.id == last.parent or me.scope != self._directory.sessions[last.id].scope:
            return last.parent
        if self._contacts.stance(me.id, last.id) is None:
            self._contacts.approve(me.id, last.id, "accept")
        return me.id

    def next(self, last: Run, asker: str, assignment: str) -> Run:
        """The generation after `last`, if it may have one now."""
        self._check(last)
        return Run(
            seq=self._runs.next_seq(),
            generation=last.generation + 1,
            assignment=assignment,
            subject="",
            schema=None,
            queued_at=time.time(),
            asker=None if asker == last.parent else asker,
            **{name: getattr(last, name) for name in _KEPT},
        )

    def enqueue(self, call: Call, run: Run, text: str) -> None:
        limits.check_draft(Draft(to=run.id, text=text))
        run.subject = run.subject or first_line(text)
        self._queue(call, run, text)

    def _queue(self, call: Call, run: Run, text: str | None) -> None:
        introduce_siblings(self._contacts, self._runs, run)
        self._workers.enqueue(run, text, call)
        self._workers.schedule()

    def _check(self, last: Run) -> None:
        from . import spawning

        if last.state != "parked":
            fix = "Steer it, or wait for it." if last.live else "End the processes that it left."
            raise CommsError("WORKER_STATE", f"{last.id} is {last.state}, not parked.", fix)
        errand = self._workers.errands.open.get(last.id)
        if errand and errand.purpose == "attach":
            cause = f"A person has taken {last.id} over."
            raise CommsError("WORKER_STATE", cause, "Try again once they have left its screen.")
        if errand and errand.purpose == "land":
            wait = Hint("Wait for that: {}", Do("task wait", errand.task or ""))
            raise CommsError("WORKER_STATE", f"The work of {last.id} is landing.", wait)
        self._workers.charters.check_unspent(last.charter)
        spawning.check_room(self._runs, 1)
        spawning.check_revival(self._config.strict(), self._runs, last)
