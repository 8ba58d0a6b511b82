"""The handlers of a spawn: check every order, get a person's Yes, and queue the runs.

The rules of profiles are imported on first use, since most brokers never start a worker.
"""

from typing import NamedTuple, Protocol

from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import (
    Conversation,
    GetConversation,
    Order,
    PlanWorker,
    Queued,
    Spawn,
)
from comms.protocol.records import Card
from comms.protocol.worker_records import Plan, numbered
from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.contacts import Contacts
from ..server.connection import Call
from ..server.router import handles
from ..server.session import Session
from ..sessions.directory import Directory
from . import charters
from .life import Workers
from .permits import Permits
from .runs import Run, Runs


class TaskText(NamedTuple):
    text: str
    strangers: list[str]  # the sessions that wrote some of it and are not the caller's contacts


class Tasks(Protocol):
    """What a run needs of the board, to be an attempt at a task."""

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None: ...
    def assign(self, call: Call, task_id: str, run: Run) -> None: ...

    def text(self, call: Call, task_id: str, run: Run, given: str) -> TaskText:
        """What the run is to be told: the text that was `given`, or else the task's own."""

    def annotate(self, card: Card, task_id: str, run: Run, told: TaskText) -> None:
        """Add to the card what a person must know of the task and of that text."""


class StartingHandlers:
    def __init__(
        self,
        home: Home,
        config: ConfigFile,
        directory: Directory,
        contacts: Contacts,
        permits: Permits,
        workers: Workers,
        tasks: Tasks,
    ) -> None:
        self._home = home
        self._config = config
        self._directory = directory
        self._contacts = contacts
        self._permits = permits
        self._workers = workers
        self._runs = workers.runs
        self._tasks = tasks

    @handles(PlanWorker)
    def plan(self, call: Call, order: PlanWorker) -> Plan:
        from . import planning

        return planning.plan(self._config.strict(), self._runs, call.session, order)

    @handles(GetConversation)
    def conversation(self, call: Call, request: GetConversation) -> Conversation:
        from . import planning

        return planning.conversation(self._runs, call.session)

    @handles(Spawn)
    def spawn(self, call: Call, spawn: Spawn) -> Queued | None:
        from . import planning, spawn_card, spawning

        me = call.session
        parent = self._runs.get(me.id)
        queued = Queued(launch=not self._workers.launches_for(me.id))
        earlier = self._runs.assigned(spawn.workers[0].assignment)
        if earlier and earlier.parent == me.id:
            return queued
        if spawn.task is not None:
            if len(spawn.workers) > 1:
                raise CommsError("BAD_INPUT", "A task runs in one worker at a time.")
            self._tasks.check_run(call, spawn.task, spawn.task_revision)
        runs = self._checked(me, spawn.workers, for_task=spawn.task is not None)
        texts = [order.text for order in spawn.workers]
        if spawn.task is not None:
            told = self._tasks.text(call, spawn.task, runs[0], texts[0])
            texts = [told.text]
            planning.entitle(runs[0], told.text)
        if parent:  # a worker's own spawns were on the card that started it
            self._workers.charters.check_unspent(parent.charter)
            charter_id = parent.charter
        else:
            card = spawn_card.card(runs, texts, tasks=int(spawn.task is not None))
            if spawn.task is not None:
                self._tasks.annotate(card, spawn.task, runs[0], told)
            key = spawning.key(self._config.strict(), runs, texts)
            if not self._permits.use(call, key):
                self._permits.seek(call, key, card, spawn.approval, lambda: self.spawn(call, spawn))
                return None
            charter_id = charters.id_for(spawn.workers[0])
            self._workers.charters.create(charter_id, call, runs[0].terms, card)
        for run, order, text in zip(runs, spawn.workers, texts, strict=True):
            run.charter = charter_id
            self.enroll(run, order)
            if spawn.task is not None:
                self._tasks.assign(call, spawn.task, run)
            self._workers.enqueue(run, text, call)
        self._workers.schedule()
        return queued

    def enroll(self, run: Run, order: Order) -> None:
        """Give a new run its worktree's place, its session and its contacts."""
        from . import planning

        if run.plan.worktree:
            if not order.base:
                cause = f"{order.profile} works in a worktree, and the order names no commit."
                raise CommsError("BAD_INPUT", cause, "Upgrade this client, or restart its host.")
            planning.place(self._home, run, order.base)
        scope = self._directory.sessions[run.parent].scope
        session = self._directory.create(run.id, run.plan.cwd, scope, None)
        name = order.name or f"{run.plan.profile}-{run.id[-4:]}"
        self._directory.update(session, name=name.strip(), kind="worker", agent=True)
        self._contacts.approve(run.parent, run.id, "accept")
        introduce_siblings(self._contacts, self._runs, run)
        run.seq = self._runs.next_seq()

    def _checked(self, me: Session, orders: list[Order], for_task: bool) -> list[Run]:
        from . import planning, spawning

        ids = [order.id for order in orders] + [order.assignment for order in orders]
        if not all(ids):
            raise CommsError("BAD_INPUT", "Each worker needs an `id` and an `assignment`.")
        taken = any(new in self._directory.sessions or self._runs.assigned(new) for new in ids)
        if taken or len(set(ids)) < len(ids):
            raise CommsError("ID_REUSED", "A worker or its assignment has an ID that is taken.")
        spawning.check_room(self._runs, len(orders))
        settings = self._config.strict()
        runs = []
        for number, order in enumerate(orders, 1):
            try:
                runs.append(planning.first_run(settings, self._runs, me, order, for_task))
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        planning.share_limits(runs)
        return runs


def introduce_siblings(contacts: Contacts, runs: Runs, run: Run) -> None:
    """Make the contacts that their cards allowed. One that a person has revoked stays so."""
    for other in runs.siblings(run):
        if contacts.stance(run.id, other.id) is None:
            contacts.approve(run.id, other.id, "accept")
