"""The handlers that queue a run: a spawn, and a follow-up.

The rules of profiles are imported on first use, since most brokers never start a worker.
"""

import os
import time
from typing import Protocol

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.workers import FollowUp, Order, PlanWorker, Spawn
from comms.protocol.records import Draft
from comms.protocol.worker_records import Plan, numbered
from comms.system.config import ConfigFile

from ..consent.contacts import Contacts
from ..consent.requests import Request, Requests
from ..mail.post import first_line
from ..server.connection import Call
from ..server.router import handles
from ..sessions.arrivals import check_name
from ..sessions.directory import Directory
from .finding import Finder
from .life import Workers
from .runs import Run
from .spawn_kind import SpawnKind


class Tasks(Protocol):
    """What a run needs of the board, to be an attempt at a task."""

    def check_run(self, call: Call, task_id: str, revision: int | None) -> None: ...
    def assign(self, call: Call, task_id: str, worker_id: str) -> None: ...


class StartingHandlers:
    def __init__(
        self,
        config: ConfigFile,
        directory: Directory,
        contacts: Contacts,
        requests: Requests,
        permits: SpawnKind,
        workers: Workers,
        finder: Finder,
        tasks: Tasks,
    ) -> None:
        self._config, self._directory, self._contacts = config, directory, contacts
        self._requests, self._permits, self._tasks = requests, permits, tasks
        self._workers, self._runs, self._finder = workers, workers.runs, finder

    @handles(PlanWorker)
    def plan(self, call: Call, order: PlanWorker) -> Plan:
        return self._first_run(call, order).plan

    @handles(Spawn)
    def spawn(self, call: Call, spawn: Spawn) -> Done | None:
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
            session = self._directory.create(run.id, run.plan.cwd, me.scope, None)
            name = order.name or f"{run.plan.profile}-{run.id[-4:]}"
            self._directory.update(session, name=name.strip(), kind="worker", agent=True)
            self._contacts.approve(me.id, run.id, "accept")
            run.seq = self._runs.next_seq()
            if spawn.task is not None:
                self._tasks.assign(call, spawn.task, run.id)
            self._workers.enqueue(run, order.text, call.connection.process)
        self._workers.schedule()
        return Done()

    @handles(FollowUp)
    def follow_up(self, call: Call, request: FollowUp) -> Done:
        from . import spawning

        earlier = self._runs.assigned(request.id)
        if earlier and earlier.id == request.worker:
            return Done()
        if earlier:
            raise CommsError("ID_REUSED", f"Another message already has the ID {request.id}.")
        last = self._finder.controlled(call, request)
        if last.state != "parked":
            fix = "Steer it, or wait for it." if last.live else "End the processes that it left."
            raise CommsError("WORKER_STATE", f"{last.id} is {last.state}, not parked.", fix)
        spawning.check_room(self._runs, 1)
        spawning.check_revival(self._config.strict(), self._runs, last)
        if request.task is not None:
            self._tasks.check_run(call, request.task, request.task_revision)
            self._tasks.assign(call, request.task, last.id)
        kept = ("id", "parent", "depth", "context", "plan", "shown", "deepest")
        run = Run(
            seq=self._runs.next_seq(),
            generation=last.generation + 1,
            assignment=request.id,
            subject=first_line(request.text),
            schema=request.json_schema,
            queued_at=time.time(),
            **{name: getattr(last, name) for name in kept},
        )
        self._workers.enqueue(run, request.text, call.connection.process)
        self._workers.schedule()
        return Done()

    def _is_permitted(self, call: Call, spawn: Spawn, runs: list[Run]) -> bool:
        """Use the person's Yes to this spawn. Without one, ask for it; the call then runs again."""
        from . import spawning

        def resume(refusal: CommsError | None) -> object:
            if refusal:
                raise refusal
            return self.spawn(call, spawn)

        texts = [order.text for order in spawn.workers]
        key = spawning.key(self._config.strict(), runs, texts)
        if self._permits.use_permit(call.session.id, key):
            return True
        card = spawning.card(runs, texts)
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
            except CommsError as error:
                raise numbered(error, number, len(orders)) from None
        return runs

    def _first_run(self, call: Call, order: Order) -> Run:
        from comms.plans import profiles

        from . import spawning

        me, settings = call.session, self._config.strict()
        limits.check_draft(Draft(to=order.id, text=order.text))  # before a person is asked
        if order.name is not None:
            check_name(order.name)
        asked = profiles.Limits(timeout=order.timeout, write=order.write, tools=order.tools)
        cwd = os.path.join(me.cwd or "/", order.cwd or "")
        plan: Plan = profiles.resolve(settings, order.profile, cwd, order.effort, asked)
        if parent := self._runs.get(me.id):
            spawning.check_nested(settings, self._runs, parent, plan)
        return Run(
            seq=0,
            id=order.id,
            generation=1,
            parent=me.id,
            depth=parent.depth + 1 if parent else 1,
            assignment=order.assignment,
            subject=first_line(order.text),
            schema=order.json_schema,
            queued_at=time.time(),
            plan=plan,
            shown=parent.shown if parent else spawning.below(settings, plan),
            deepest=parent.deepest if parent else settings.max_depth,
        )
