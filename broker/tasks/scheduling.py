"""`task run --ready`: its one card, and what its runner asks and reports.

The card is a spawn's, with every task's text. Its key stands for that worker and those texts, so
a Yes fits no other. `Schedule` keeps what was approved.
"""

import hashlib
import textwrap
import time
from collections.abc import Callable, Sequence

from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.operations import Done
from comms.protocol.operations.tasks import (
    HoldTask,
    NextTasks,
    ReadyTasks,
    Scheduled,
    ScheduleTasks,
    Unschedule,
)
from comms.protocol.operations.workers import Order
from comms.protocol.records import Card
from comms.protocol.task_records import SCHEDULED, authorship

from ..consent.requests import Request, Requests, preview
from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.spawn_kind import SpawnKind
from . import rows
from .assignments import Assignments, Part, joined
from .places import Place
from .rows import Row
from .rules import Rules
from .running import check_readable
from .schedule import Runner, Schedule
from .waits import BoardWaits

Preview = Callable[[Call, Order], tuple[str, Card]]  # what stands for a spawn's terms, and its card
Texts = dict[int, list[Part]]  # by the task's number
_CARD_CHARS = 200_000
_JUST_NOW_SECONDS = 2.0


class ScheduleHandlers:
    def __init__(
        self,
        store: Store,
        requests: Requests,
        permits: SpawnKind,
        preview: Preview,
        rules: Rules,
        assignments: Assignments,
        schedule: Schedule,
        waits: BoardWaits,
    ) -> None:
        self._store, self._requests, self._permits = store, requests, permits
        self._preview, self._rules, self._assignments = preview, rules, assignments
        self._schedule, self._waits = schedule, waits

    @handles(ScheduleTasks)
    def schedule(self, call: Call, request: ScheduleTasks) -> Scheduled | None:
        if runner := self._schedule.runners.get(request.runner):
            return _scheduled(call, self._schedule.tasks_of(runner))
        if call.session.kind == "worker":
            cause = "A worker cannot leave tasks to start after it has ended."
            raise CommsError("NOT_ALLOWED", cause, "Run each task by its ID.")
        texts = {row.number: self._text(call, row) for row in self._chosen(call, request)}
        return self._once_approved(call, request, texts)

    @handles(Unschedule)
    def unschedule(self, call: Call, request: Unschedule) -> Scheduled:
        if request.runner:
            runner = self._schedule.runners.get(request.runner)
            if runner and runner.session == call.session.id:
                self._schedule.end(runner, "Its scheduling was cut short.")
            return _scheduled(call, [])
        scope = None if call.human and request.tasks else call.connection.scope
        named = {rows.find(self._store, task_id, scope).number for task_id in request.tasks}
        place, dropped = Place(call, request.cwd), []
        for runner in self._schedule.runners.values():
            allowed = call.human or runner.session == call.session.id
            for number in self._schedule.tasks_of(runner):
                if number in named and not allowed:
                    cause = f"Only the session that scheduled t-{number}, or a person, can undo it."
                    raise CommsError("HUMAN_REQUIRED", cause)
                row = rows.find(self._store, f"t-{number}")
                on_this_board = row.scope == scope and place.shows(row)
                if number in named or (allowed and on_this_board and not named):
                    self._schedule.drop(number, "It was unscheduled.")
                    dropped.append(number)
        return _scheduled(call, sorted(dropped))

    @handles(NextTasks)
    def next(self, call: Call, request: NextTasks) -> None:
        runner, process = self._schedule.runners.get(request.runner), call.connection.process
        if runner and not runner.attached and runner.session == call.session.id and process:
            self._schedule.attach(runner, process)
        if not runner or runner is not self._schedule.runner_at(process):
            raise CommsError("TASK_STATE", "This process has no tasks to start.")

        def answer() -> ReadyTasks | None:
            pinned = [rows.find(self._store, f"t-{n}") for n in self._schedule.tasks_of(runner)]
            ready = [row.id for row in pinned if not rows.unmet(self._store, row)]
            if request.wait:
                ready = [task_id for task_id in ready if not self._awaits_a_merge(task_id)]
            if pinned and not ready and request.wait:
                return None
            return ReadyTasks(ready=ready, finished=not pinned)

        self._waits.until(call, answer)

    @handles(HoldTask)
    def hold(self, call: Call, request: HoldTask) -> Done:
        runner = self._schedule.runner_at(call.connection.process)
        pin = self._schedule.pin(rows.number_of(request.task))
        if not (runner and pin and pin.runner == runner.id):
            return Done()
        if request.failure is not None:
            self._schedule.drop(pin.task, request.failure, runner.session)
        elif request.unmerged not in (None, *rows.find(self._store, request.task).depends_on):
            raise CommsError("BAD_INPUT", f"{request.task} can wait only for what it depends on.")
        elif request.unmerged is None or not self._was_just_merged(request.unmerged):
            self._schedule.hold(pin, request.unmerged)
        return Done()

    def _awaits_a_merge(self, task_id: str) -> bool:
        pin = self._schedule.pin(rows.number_of(task_id))
        return bool(pin and pin.unmerged)

    def _was_just_merged(self, task_id: str) -> bool:
        """Then the runner looked just before the merge, and will see it when it looks again."""
        query = "SELECT 1 FROM task_changes WHERE task = :task AND action = 'merge' AND at > :since"
        since = time.time() - _JUST_NOW_SECONDS
        return self._store.one(query, task=rows.number_of(task_id), since=since) is not None

    def _chosen(self, call: Call, request: ScheduleTasks) -> list[Row]:
        scope = call.connection.scope
        chosen = [rows.find(self._store, task_id, scope) for task_id in request.tasks]
        for row in chosen:
            check_readable(self._rules, call, row)
            if row.state != "open":
                raise CommsError("TASK_STATE", f"Cannot schedule {row.id}: it is not open.")
        if chosen:
            return chosen
        place = Place(call, request.order.cwd or "")
        unscheduled = "id NOT IN (SELECT task FROM pins WHERE runner IS NOT NULL)"
        condition = f"state = 'open' AND scope = :scope AND {unscheduled} ORDER BY id"
        for row in rows.select(self._store, condition, scope=scope):
            if place.shows(row) and (call.human or self._rules.trusts(call.session, row.authors)):
                chosen.append(row)
            if len(chosen) == SCHEDULED:
                break
        if not chosen:
            cause = "No task here is open, readable and not scheduled already."
            raise CommsError("TASK_STATE", cause, "Run comms task list, or comms task add TITLE.")
        return chosen

    def _text(self, call: Call, row: Row) -> list[Part]:
        return self._assignments.own(call.session, call.human, row)

    def _once_approved(self, call: Call, request: ScheduleTasks, texts: Texts) -> Scheduled | None:
        """Use the person's Yes to these texts. Without one, ask for it and then come back."""
        terms, card = self._preview(call, request.order)
        chosen = [rows.find(self._store, f"t-{number}") for number in texts]
        covered = [(row.id, row.depends_on, joined(texts[row.number])) for row in chosen]
        digest = hashlib.sha256(wire.pack({"terms": terms, "tasks": covered}))
        key = self._permits.prefix + digest.hexdigest()
        if self._permits.use_permit(call.session.id, key):
            return self._pin(call, request, terms, texts, chosen)

        def resume(refusal: CommsError | None) -> object:
            if refusal:
                raise refusal
            for shown in chosen:
                if _content(rows.find(self._store, shown.id)) != _content(shown):
                    cause = f"{shown.id} was edited while the card was up. Nothing is scheduled."
                    raise CommsError("STALE", cause)
            return self._once_approved(call, request, texts)

        self._complete(call, card, request.order.profile, chosen, texts)
        wanted = Request(call.session.id, key, card.subject, draft=card)
        self._requests.seek(call, wanted, request.approval, resume)
        return None

    def _pin(
        self, call: Call, request: ScheduleTasks, terms: str, texts: Texts, chosen: Sequence[Row]
    ) -> Scheduled:
        if not (process := call.connection.process):
            cause = "The broker cannot see this process, so could not follow a runner."
            raise CommsError("SANDBOXED", cause)
        pinned = {row.number: joined(texts[row.number]) for row in chosen if row.state == "open"}
        self._schedule.add(
            Runner(request.runner, call.session.id, call.human, terms, process), pinned
        )
        return _scheduled(call, list(pinned))

    def _complete(
        self, call: Call, card: Card, profile: str, chosen: Sequence[Row], texts: Texts
    ) -> None:
        """Make one spawn's card the card for all. A stranger's text is shown whole."""
        sections = []
        strangers: dict[str, None] = {}
        for row in chosen:
            text = joined(texts[row.number])
            if its_strangers := self._assignments.strangers(call.session, texts[row.number]):
                strangers |= dict.fromkeys(its_strangers)
            else:
                text = preview(text)
            after = f" (after {', '.join(row.depends_on)})" if row.depends_on else ""
            indented = textwrap.indent(text.replace("\n\n", "\n"), "    ").lstrip()
            sections.append(f"{row.id}{after}: {indented}")
        card.preview, card.whole = "\n".join(sections), True
        if len(card.preview) > _CARD_CHARS:
            cause = "These tasks have too much text for one card."
            raise CommsError("TOO_LARGE", cause, "Name some: comms task run --ready PROFILE ID...")
        tasks = "1 task" if len(chosen) == 1 else f"{len(chosen)} tasks"
        card.title, card.subject = f"run {tasks} with {profile}", ""
        card.yes = (
            "Each gets a worker once it is unblocked, even after this closes, with the results that"
            " it builds on. A task that is added or edited later needs another card."
        )
        card.facts = [*card.facts, *authorship(list(strangers))]


def _content(row: Row) -> tuple[object, ...]:
    return row.title, row.description, row.criteria, row.depends_on


def _scheduled(call: Call, numbers: Sequence[int]) -> Scheduled:
    return Scheduled(tasks=[f"t-{number}" for number in numbers], scope=call.connection.scope)
