"""The cards of a whole run: `task run --ready`, and `task resume` once it has halted.

The first is a spawn's, with every task's text. Its key stands for that worker and those texts, so
a Yes fits no other. `Schedule` keeps what was approved.
"""

import textwrap
from collections.abc import Sequence

from comms.protocol import amounts
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.tasks import ResumeRun, Scheduled, ScheduleTasks, Unschedule
from comms.protocol.records import Card
from comms.protocol.task_records import SCHEDULED, authorship
from comms.system.config import ConfigFile

from ..consent.requests import preview
from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers import charters
from ..workers.charters import StoredCharter
from ..workers.life import Workers
from ..workers.permits import SPAWN, Permits
from . import rows
from .assignments import Assignments, Part, joined
from .places import Place
from .rows import Row
from .rules import Rules
from .schedule import GOING, UNSCHEDULED, Schedule

Texts = dict[int, list[Part]]  # by the task's number
_CARD_CHARS = 200_000


class ScheduleHandlers:
    def __init__(
        self,
        store: Store,
        config: ConfigFile,
        permits: Permits,
        workers: Workers,
        rules: Rules,
        assignments: Assignments,
        schedule: Schedule,
    ) -> None:
        self._store = store
        self._config = config
        self._permits = permits
        self._runs = workers.runs
        self._charters = workers.charters
        self._rules = rules
        self._assignments = assignments
        self._schedule = schedule

    @handles(ScheduleTasks)
    def schedule(self, call: Call, request: ScheduleTasks) -> Scheduled | None:
        if charter := self._charters.get(charters.id_for(request.order)):
            return self._set_going(call, charter)
        _check_can_leave_work(call)
        chosen = self._chosen(call, request)
        texts = {row.number: self._assignments.own(call.session, call.human, row) for row in chosen}
        return self._once_approved(call, request, chosen, texts)

    def _once_approved(
        self, call: Call, request: ScheduleTasks, chosen: list[Row], texts: Texts
    ) -> Scheduled | None:
        """Use the person's Yes to these texts. Without one, ask for it and then come back."""
        from ..workers import planning, spawn_card, spawning

        for shown in chosen:
            if _content(rows.find(self._store, shown.id)) != _content(shown):
                cause = f"{shown.id} was edited while the card was up. Nothing is scheduled."
                raise CommsError("STALE", cause)
        order = request.order
        settings = self._config.strict()
        run = planning.first_run(settings, self._runs, call.session, order, for_task=True)
        worker_key = spawning.key(settings, [run], [])
        covered = [(row.id, row.depends_on, joined(texts[row.number])) for row in chosen]
        key = SPAWN.key(worker_key, covered)
        card = spawn_card.card([run], [""], tasks=len(chosen))
        self._assignments.note_landed_elsewhere(card, chosen, run)
        if not self._permits.use(call, key):
            self._complete(call, card, order.profile, chosen, texts)

            def again() -> Scheduled | None:
                return self._once_approved(call, request, chosen, texts)

            self._permits.seek(call, key, card, request.approval, again)
            return None
        charter = self._charters.create(charters.id_for(order), call, run.terms, card)
        self._charters.save(charter, order=order, host=run.plan.host, key=worker_key)
        still_open = [row for row in chosen if rows.find(self._store, row.id).state == "open"]
        self._schedule.add(
            charter.id, {row.number: joined(texts[row.number]) for row in still_open}
        )
        return self._set_going(call, charter)

    def _set_going(self, call: Call, charter: StoredCharter) -> Scheduled:
        if pending := self._schedule.pending(charter.id):
            self._charters.summon(call, charter)
        return Scheduled(tasks=pending, scope=call.connection.scope)

    @handles(ResumeRun)
    def resume(self, call: Call, request: ResumeRun) -> Scheduled | None:
        _check_can_leave_work(call)
        charter = self._halted(call, request)
        if not charter.halt:
            return self._set_going(call, charter)
        pending = [rows.find(self._store, each) for each in self._schedule.pending(charter.id)]
        key = SPAWN.key(charter.id, charter.halted_at, [row.id for row in pending])
        if not self._permits.use(call, key):
            request.run = charter.id
            card = _card_again(charter, pending)
            self._permits.seek(
                call, key, card, request.approval, lambda: self.resume(call, request)
            )
            return None
        self._charters.resume(charter)
        return self._set_going(call, charter)

    def _halted(self, call: Call, request: ResumeRun) -> StoredCharter:
        named = request.run
        if named and named.startswith("t-"):
            row = rows.find(self._store, named, None if call.human else call.connection.scope)
            pin = self._schedule.pin(row.number)
            named = pin.charter if pin else row.charter
        if request.run:
            found = self._charters.select("id = :id", id=named)
        else:
            found = self._schedule.halted(self._charters)
        found = [each for each in found if call.human or each.session == call.session.id]
        if not found:
            fix = Hint("To see what waits: {}", Do("todo"))
            raise CommsError("NOT_FOUND", "There is no such run of yours that has stopped.", fix)
        if len(found) > 1:
            cause = f"{len(found)} runs have stopped: {', '.join(each.id for each in found[:10])}."
            raise CommsError(
                "BAD_INPUT", cause, Hint("Name one: {}", Do("task resume", found[0].id))
            )
        return found[0]

    @handles(Unschedule)
    def unschedule(self, call: Call, request: Unschedule) -> Scheduled:
        scope = None if call.human and request.tasks else call.connection.scope
        named = [rows.find(self._store, task_id, scope) for task_id in request.tasks]
        place = Place(call, request.cwd)
        pinned = "scope = :scope AND id IN (SELECT task FROM pins) ORDER BY id"
        dropped = []
        for row in named or filter(
            place.shows, list(rows.select(self._store, pinned, scope=scope))
        ):
            pin = self._schedule.pin(row.number)
            if not (charter := self._charters.get(pin.charter if pin else None)):
                continue
            if call.human or charter.session == call.session.id:
                self._schedule.drop(row.number, UNSCHEDULED)
                dropped.append(row.id)
            elif named:
                cause = f"Only the session that scheduled {row.id}, or a person, can undo it."
                raise CommsError("HUMAN_REQUIRED", cause)
        return Scheduled(tasks=dropped, scope=call.connection.scope)

    def _chosen(self, call: Call, request: ScheduleTasks) -> list[Row]:
        scope = call.connection.scope
        chosen = [rows.find(self._store, task_id, scope) for task_id in request.tasks]
        for row in chosen:
            self._rules.check_readable(call, row)
            if row.state != "open":
                fix = Hint("To see where it stands: {}", Do("task show", row.id))
                raise CommsError("TASK_STATE", f"Cannot schedule {row.id}: it is not open.", fix)
        if chosen:
            return chosen
        place = Place(call, request.order.cwd or "")
        condition = f"state = 'open' AND scope = :scope AND id NOT IN ({GOING}) ORDER BY id"
        for row in rows.select(self._store, condition, scope=scope):
            if place.shows(row) and self._rules.may_read(call, row):
                chosen.append(row)
            if len(chosen) == SCHEDULED:
                break
        if not chosen:
            cause = "No task here is open, readable and not scheduled already."
            fix = Hint("Run {}, or {}.", Do("task list"), Do("task add", "TITLE"))
            raise CommsError("TASK_STATE", cause, fix)
        return chosen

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
        card.preview = "\n".join(sections)
        card.whole = True
        if len(card.preview) > _CARD_CHARS:
            cause = "These tasks have too much text for one card."
            fix = Hint("Name some: {}", Do("task run", profile, "ID", ready=True))
            raise CommsError("TOO_LARGE", cause, fix)
        tasks = "1 task" if len(chosen) == 1 else f"{len(chosen)} tasks"
        card.title = f"run {tasks} with {profile}"
        if card.gist and not strangers:
            card.gist = ["; ".join(f"{row.id} {row.title}" for row in chosen), *card.gist[1:]]
        else:
            card.gist = ()
        card.yes = (
            "Each starts once it is unblocked, with the results that it builds on, even after this"
            " closes. A new or edited task needs another card."
        )
        card.facts = [*card.facts, *authorship(list(strangers))]


def _content(row: Row) -> tuple[object, ...]:
    return row.title, row.description, row.criteria, row.depends_on


def _check_can_leave_work(call: Call) -> None:
    if call.session.kind == "worker":
        cause = "A worker cannot leave tasks to start after it has ended."
        raise CommsError("NOT_ALLOWED", cause, "Run each task by its ID.")
    if not call.connection.process:
        cause = "The broker cannot see this process, so could not follow a runner."
        raise CommsError("SANDBOXED", cause)


def _card_again(charter: StoredCharter, pending: Sequence[Row]) -> Card:
    facts = [("Stopped", charter.stopped)]
    tokens = f"{charter.tokens:,} tokens" if charter.tokens else ""
    cost = amounts.dollars(charter.cost_usd, charter.unpriced_tokens)
    if spent := ", ".join(filter(None, [tokens, cost])):
        facts.append(("Spent", spent))
    yes = "It goes on where it stopped, under the same terms."
    if charter.halt == "unpriced":
        yes = "It goes on where it stopped, with no limit on its cost."
    elif charter.halt in charters.SPENT:
        yes = "It goes on where it stopped, and may spend as much again."
    return Card(
        id="",
        title=f"resume {charter.id}",
        yes=yes,
        no="It stays stopped.",
        command=charter.card.command,
        facts=[*facts, *charter.card.facts],
        preview="\n".join(f"{row.id}: {row.title}" for row in pending),
        whole=True,
    )
