"""A charter is all that one card allowed. People know it as a run.

It counts what its workers, their children and their reviewers spend. It can wait for a host's usage
limit by itself. For anything else it halts: it starts nothing more until a new card resumes it.

Whatever it starts with nobody there is started by its runner, a detached process that has the
person's environment. One is summoned when there is such work, and leaves when there is none.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import msgpack

from comms.hosts import registry
from comms.protocol import wire
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.workers import Order
from comms.protocol.records import Card, Record
from comms.protocol.worker_records import Charter, Terms, Usage
from comms.system import processes

from ..server.changes import Changes
from ..server.connection import Call
from ..server.cycle import Cycle, Trigger
from ..server.events import Event
from ..server.watches import Watches
from ..store.database import Store
from ..store.undo import UndoableDict

if TYPE_CHECKING:
    from comms.protocol.worker_records import Halt

PATIENCE_SECONDS = 12 * 3600.0  # for one usage limit
FAILURES = 3  # in a row
_FIRST_PAUSE_SECONDS = 60.0  # where a host does not say when its limit resets
_LONGEST_PAUSE_SECONDS = 1800.0
_LAUNCH_SECONDS = 90.0

# Each completes "The run has stopped, since".
HALTS: dict[Halt, str] = {
    "tokens": "it has used its tokens",
    "cost": "it has reached its cost",
    "unpriced": "a host gives no price for its model, so its cost cannot be counted",
    "usage_limit": "{host}'s usage limit has lasted longer than its card said to wait",
    "login": "{host}'s login has lapsed",
    "failures": f"{FAILURES} workers in a row have failed",
    "runner": "the process that takes it further has ended",
    "reboot": "this machine was restarted",
    "restore": "a backup was restored",
}
SPENT = ("tokens", "cost", "unpriced")  # these stop the workers too


class HostPause(Record):
    """The wait for one host's usage limit."""

    host: str
    since: float
    until: float


class StoredCharter(Charter):
    """Change it only through `Charters.save`, and keep no copy beyond one piece of work."""

    session: str
    approved_at: float
    failures: int = 0
    halted_at: float | None = None
    runner: str | None = None
    attached: bool = False
    # The column `more`:
    terms: Terms
    card: Card  # without its text, to be shown again
    human: bool = False  # a person asked for it
    order: Order | None = None  # the worker that each scheduled task gets
    host: str | None = None  # that worker's
    key: str = ""  # stands for that worker as the card showed it
    pauses: list[HostPause]
    halted_by: str | None = None  # the host that the halt is about

    def public(self) -> Charter:
        shown = Charter.load(vars(self))
        waits = [pause.until for pause in self.pauses if pause.until > time.time()]
        shown.paused_until = min(waits, default=None)
        return shown

    def may_start(self, host: str | None) -> bool:
        now = time.time()
        return not self.halt and all(p.host != host or p.until <= now for p in self.pauses)

    @property
    def stopped(self) -> str:
        assert self.halt
        host = registry.host(self.halted_by).title if self.halted_by else "a host"
        return f"The run {self.id} has stopped, since {HALTS[self.halt].format(host=host)}."

    @property
    def resuming(self) -> Hint:
        first = "Log in again. " if self.halt == "login" else ""
        return Hint(first + "To go on, under a new card: {}", Do("task resume", self.id))


_MORE = ("terms", "card", "human", "order", "host", "key", "pauses", "halted_by", "unpriced_tokens")
_COLUMNS = [name for name in StoredCharter._types if name not in (*_MORE, "paused_until")]
_ROW = f"{', '.join(_COLUMNS)}, more"


def id_for(order: Order) -> str:
    """Made from its first order's, so that a repeated call finds it."""
    return order.id.replace("w-", "run-")


class Charters:
    def __init__(self, store: Store, cycle: Cycle, changes: Changes, watches: Watches) -> None:
        self._store = store
        self._cycle = cycle
        self._changes = changes
        self._watches = watches
        self.changed: Event[()] = Event(cycle)
        self.spent: Event[StoredCharter] = Event(cycle)  # it has halted at a limit
        self.runner_lost: Event[str] = Event(cycle)
        self._guards: UndoableDict[str, list[Trigger]] = UndoableDict()

    def recover(self) -> None:
        """Take up the last broker's charters. Called before any run is found to be lost."""
        for charter in self.select("runner IS NOT NULL"):
            self._watch_runner(charter)
            for pause in charter.pauses:
                self._wake_at(pause.until)
        # A step of the clock moves the time of the boot. A runner that lives proves there was none.
        before_boot = "halt IS NULL AND runner IS NULL AND approved_at < :boot"
        boot = processes.current().booted_at()
        if self._store.one(f"SELECT 1 FROM charters WHERE {before_boot}", boot=boot):
            halt = f"UPDATE charters SET halt = 'reboot', halted_at = :boot WHERE {before_boot}"
            self._store.write(halt, boot=boot)

    def get(self, charter_id: str | None) -> StoredCharter | None:
        return next(iter(self.select("id = :id", id=charter_id)), None)

    def select(self, condition: str, **values: object) -> list[StoredCharter]:
        found = []
        query = f"SELECT {_ROW} FROM charters WHERE {condition}"
        for *columns, more in self._store.read(query, **values):
            fields = dict(zip(_COLUMNS, columns, strict=True))
            found.append(StoredCharter.load(fields | msgpack.unpackb(more)))
        return found

    def save(self, charter: StoredCharter, **changes: Any) -> None:
        vars(charter).update(changes)
        columns = {name: getattr(charter, name) for name in _COLUMNS}
        more = wire.pack({name: getattr(charter, name) for name in _MORE})
        statement = f"REPLACE INTO charters ({_ROW}) VALUES (:{', :'.join(_COLUMNS)}, :more)"
        self._store.write(statement, more=more, **columns)
        self._changes.touch()
        self.changed.emit()

    def create(self, charter_id: str, call: Call, terms: Terms, card: Card) -> StoredCharter:
        charter = StoredCharter(
            id=charter_id,
            session=call.session.id,
            approved_at=time.time(),
            max_tokens=terms.max_tokens,
            max_cost=terms.max_cost,
            terms=terms,
            card=Card(id="", title="", yes="", no="", command=card.command, facts=card.facts),
            human=call.human,
            pauses=[],
        )
        self.save(charter)
        return charter

    # Halting

    def halt(self, charter: StoredCharter, why: Halt, host: str | None = None) -> None:
        if charter.halt in SPENT or (charter.halt and why not in SPENT):
            return
        self.save(charter, halt=why, halted_at=time.time(), halted_by=host)
        if why in SPENT:
            self.spent.emit(charter)

    def resume(self, charter: StoredCharter) -> None:
        """At a limit, it may spend the card's amount again."""
        if charter.halt == "tokens":
            charter.max_tokens = charter.tokens + (charter.terms.max_tokens or 0)
        elif charter.halt == "cost":
            charter.max_cost = charter.cost_usd + (charter.terms.max_cost or 0)
        elif charter.halt == "unpriced":
            charter.max_cost = None
        self.save(charter, halt=None, approved_at=time.time(), failures=0, pauses=[])

    def check_unspent(self, charter_id: str | None) -> None:
        charter = self.get(charter_id)
        if charter and charter.halt in SPENT:
            raise CommsError("NOT_ALLOWED", charter.stopped, charter.resuming)

    def spend(self, charter_id: str | None, before: Usage | None, now: Usage) -> None:
        """Count what one generation has used since its last report."""
        if not (charter := self.get(charter_id)):
            return
        before = before or Usage()
        charter.tokens += now.tokens - before.tokens
        charter.cost_usd += (now.cost_usd or 0) - (before.cost_usd or 0)
        charter.unpriced_tokens += now.unpriced_tokens - before.unpriced_tokens
        self.save(charter)
        if charter.max_tokens and charter.tokens >= charter.max_tokens:
            self.halt(charter, "tokens")
        elif charter.max_cost and charter.cost_usd >= charter.max_cost:
            self.halt(charter, "cost")

    def check_priced(self, charter_id: str | None, usage: Usage | None) -> None:
        """At a generation's end, since some hosts name a cost only then."""
        charter = self.get(charter_id)
        if charter and charter.max_cost and usage and usage.unpriced_tokens:
            self.halt(charter, "unpriced")

    # Usage limits

    def pause(self, charter: StoredCharter, host: str, resets_at: float | None) -> None:
        """With no time of reset, each wait is as long as all before it."""
        now = time.time()
        since = min((pause.since for pause in charter.pauses if pause.host == host), default=now)
        back_off = min(max(now - since, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        until = resets_at if resets_at and resets_at > now else now + back_off
        if until - since > PATIENCE_SECONDS:
            return self.halt(charter, "usage_limit", host)
        others = [pause for pause in charter.pauses if pause.host != host]
        self.save(charter, pauses=[*others, HostPause(host=host, since=since, until=until)])
        self._wake_at(until)

    def succeeded(self, charter: StoredCharter, host: str | None) -> None:
        """A generation has completed. A pause that it outlived was another's, and still holds."""
        pauses = [p for p in charter.pauses if p.host != host or p.until > time.time()]
        if charter.failures or pauses != charter.pauses:
            self.save(charter, failures=0, pauses=pauses)

    def _wake_at(self, until: float) -> None:
        """By the wall clock, which a timer does not follow through a machine's sleep."""
        if (seconds := until - time.time()) > 0:
            self._cycle.later(min(seconds, 300) + 0.01, self._wake_at, until)
        else:
            self._changes.touch()
            self.changed.emit()

    # Its runner

    def summon(self, call: Call, charter: StoredCharter) -> None:
        """Have the caller start a runner, unless one is there."""
        if charter.runner and charter.attached:
            return
        self.save(charter, runner=call.connection.process, attached=False)
        self._watch_runner(charter)
        call.progress(launch=[charter.id], scope=call.connection.scope)

    def attach(self, charter: StoredCharter, process: str) -> None:
        self.save(charter, runner=process, attached=True)
        self._watch_runner(charter)

    def dismiss(self, charter: StoredCharter) -> None:
        self._unguard(charter.id)
        self.save(charter, runner=None, attached=False)

    def _watch_runner(self, charter: StoredCharter) -> None:
        self._unguard(charter.id)
        if not (watch := self._watches.on_exit(charter.runner, self._lose_runner, charter.id)):
            self.dismiss(charter)
            self._cycle.later(0, self.runner_lost.emit, charter.id)
            return
        guards = [watch]
        if not charter.attached:
            guards.append(self._cycle.later(_LAUNCH_SECONDS, self._lose_runner, charter.id))
        self._guards[charter.id] = guards

    def _unguard(self, charter_id: str) -> None:
        for trigger in self._guards.pop(charter_id, ()):
            trigger.cancel()

    def _lose_runner(self, charter_id: str) -> None:
        if charter := self.get(charter_id):
            self.dismiss(charter)
            self.runner_lost.emit(charter_id)
