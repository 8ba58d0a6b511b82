"""The handlers of a spawn: check every order, get a person's Yes, and queue the runs.

The rules of profiles are imported on first use, since most brokers never start a worker.
"""

from typing import Protocol

from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.workers import (
    Conversation,
    GetConversation,
    Order,
    PlanWorker,
    Spawn,
)
from comms.protocol.records import Card
from comms.protocol.worker_records import Plan, numbered
from comms.system.config import ConfigFile
from comms.system.home import Home

from ..consent.contacts import Contacts
from ..consent.requests import Request, Requests
from ..server.connection import Call
from ..server.router import handles
from ..sessions.directory import Directory
from .life import Workers
from .runs import Run, Runs
from .spawn_kind import SpawnKind


class Tasks(Protocol):
    """What a run needs of the board, to be an attempt at a task."""

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None: ...
    def assign(self, call: Call, task_id: str, run: Run) -> None: ...

    def covers(self, call: Call, task_id: str, terms: str, text: str) -> bool:
        """Whether an earlier card allowed this spawn. `terms` are as `preview` gives them."""

    def annotate(self, call: Call, task_id: str, card: Card, text: str) -> None:
        """Add to the card what a person must know of the task's text."""


class StartingHandlers:
    def __init__(
        self,
        home: Home,
        config: ConfigFile,
        directory: Directory,
        contacts: Contacts,
        requests: Requests,
        permits: SpawnKind,
        workers: Workers,
        tasks: Tasks,
    ) -> None:
        self._config, self._directory, self._contacts = config, directory, contacts
        self._requests, self._permits, self._tasks = requests, permits, tasks
        self._home, self._workers, self._runs = home, workers, workers.runs

    @handles(PlanWorker)
    def plan(self, call: Call, order: PlanWorker) -> Plan:
        return self._first_run(call, order).plan

    @handles(GetConversation)
    def conversation(self, call: Call, request: GetConversation) -> Conversation:
        from . import planning

        return planning.conversation(self._runs, call.session)

    def preview(self, call: Call, order: Order) -> tuple[str, Card]:
        """For a card that covers later spawns: the order's terms without its text, and its card."""
        from . import spawn_card, spawning

        run = self._first_run(call, order)
        return spawning.key(self._config.strict(), [run], []), spawn_card.card([run], [order.text])

    @handles(Spawn)
    def spawn(self, call: Call, spawn: Spawn) -> Done | None:
        from . import planning

        me = call.session
        earlier = self._runs.assigned(spawn.workers[0].assignment)
        if earlier and earlier.parent == me.id:
            return Done()
        if spawn.task is not None:
            if len(spawn.workers) > 1:
                raise CommsError("BAD_INPUT", "A task runs in one worker at a time.")
            self._tasks.check_run(call, spawn.task, spawn.task_revision)
        runs = self._checked(call, spawn.workers)
        # A worker's own spawns were on the card that started it.
        if not self._runs.get(me.id) and not self._is_permitted(call, spawn, runs):
            return None
        for run, order in zip(runs, spawn.workers, strict=True):
            if run.plan.worktree and order.base:
                planning.place(self._home, run, order.base)
            session = self._directory.create(run.id, run.plan.cwd, me.scope, None)
            name = order.name or f"{run.plan.profile}-{run.id[-4:]}"
            self._directory.update(session, name=name.strip(), kind="worker", agent=True)
            self._contacts.approve(me.id, run.id, "accept")
            introduce_siblings(self._contacts, self._runs, run)
            run.seq = self._runs.next_seq()
            if spawn.task is not None:
                self._tasks.assign(call, spawn.task, run)
            self._workers.enqueue(run, order.text, call.connection.process)
        self._workers.schedule()
        return Done()

    def _is_permitted(self, call: Call, spawn: Spawn, runs: list[Run]) -> bool:
        """Use the person's Yes to this spawn. Without one, ask for it; the call then runs again."""
        from . import spawn_card, spawning

        def resume(refusal: CommsError | None) -> object:
            if refusal:
                raise refusal
            return self.spawn(call, spawn)

        texts = [order.text for order in spawn.workers]
        settings, task = self._config.strict(), spawn.task
        if task and self._tasks.covers(call, task, spawning.key(settings, runs, []), texts[0]):
            return True
        key = spawning.key(settings, runs, texts)
        if self._permits.use_permit(call.session.id, key):
            return True
        card = spawn_card.card(runs, texts)
        if task:
            self._tasks.annotate(call, task, card, texts[0])
        wanted = Request(call.session.id, key, card.subject, draft=card)
        self._requests.seek(call, wanted, spawn.approval, resume)
        return False

    def _checked(self, call: Call, orders: list[Order]) -> list[Run]:
        from . import spawning

        ids = [order.id for order in orders] + [order.assignment for order in orders]
        taken = any(new in self._directory.sessions or self._runs.assigned(new) for new in ids)
        if taken or len(set(ids)) < len(ids):
            raise CommsError("ID_REUSED", "A worker or its assignment has an ID that is taken.")
        spawning.check_room(self._runs, len(orders))
        runs = []
        for number, order in enumerate(orders, 1):
            try:
                runs.append(self._first_run(call, order))
                if runs[-1].plan.worktree and not order.base:
                    cause = f"{order.profile} works in a worktree, and this client cannot make one."
                    raise CommsError("BAD_INPUT", cause, "Upgrade it, or restart its host.")
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        return runs

    def _first_run(self, call: Call, order: Order) -> Run:
        from . import planning

        return planning.first_run(self._config.strict(), self._runs, call.session, order)


def introduce_siblings(contacts: Contacts, runs: Runs, run: Run) -> None:
    """Make the contacts that their cards allowed. One that a person has revoked stays so."""
    for other in runs.siblings(run):
        if contacts.stance(run.id, other.id) is None:
            contacts.approve(run.id, other.id, "accept")
