"""Whether a task needs a person, and for what. `task wait` returns on any of these."""

from typing import Any

from comms.protocol.task_records import Need

from ..server.connection import Call
from ..sessions.directory import Directory
from ..store.database import Store
from . import rows
from .attempts import Attempts
from .rows import Row
from .rules import Rules
from .schedule import Pin, Schedule


class Needs:
    def __init__(
        self,
        store: Store,
        directory: Directory,
        rules: Rules,
        attempts: Attempts,
        schedule: Schedule,
    ) -> None:
        self._store, self._sessions, self._rules = store, directory.sessions, rules
        self._attempts, self._schedule = attempts, schedule

    def is_abandoned(self, row: Row) -> bool:
        """Whether it is claimed by a session that has gone. A worker's end moves the task on."""
        if row.state != "claimed" or not row.assignee:
            return False
        assignee = self._sessions[row.assignee]
        return assignee.presence == "offline" and assignee.kind != "worker"

    def of(self, call: Call, row: Row) -> Need | None:
        if row.state in ("accepted", "cancelled"):
            return _need(row, row.state, f"is {row.state}.")
        if self._attempts.live(row):
            return None
        if row.state == "review":
            return self._in_review(row)
        for other, state in rows.unmet(self._store, row).items():
            if state == "cancelled":
                fix = f"Give it other dependencies: comms task edit {row.id} --depends-on ''"
                return _need(row, "blocked", f"depends on {other}, which is cancelled.", fix)
        if self.is_abandoned(row):
            detail = f"is claimed by {row.assignee}, which is gone."
            return _need(row, "assignee_gone", detail, f"To free it: comms task release {row.id}")
        return self._unstarted(call, row) if row.state == "open" else None

    def _in_review(self, row: Row) -> Need:
        work = self._attempts.work(row)
        fix = f"Next: comms task show {row.id}, then comms task accept {row.id}"
        if work and work.worktree:
            fix = f"Next: comms task diff {row.id}, then comms task accept {row.id} --merge"
        return _need(row, "review", "is in review.", fix)

    def _unstarted(self, call: Call, row: Row) -> Need | None:
        again = f"To start it: comms task run {row.id} PROFILE"
        pin = self._schedule.pin(row.number)
        if pin and pin.unmerged:
            detail = f"waits for {pin.unmerged}, which is accepted but not merged."
            fix = f"To merge it: comms task accept {pin.unmerged} --merge"
            return _need(row, "unmerged", detail, fix)
        if pin and pin.runner:
            return None
        if pin:
            fix = "To schedule it again: comms task run --ready PROFILE"
            return _need(row, "unscheduled", f"will not start. {self._failure(call, pin)}", fix)
        if not (last := self._attempts.latest(row)):
            return None  # someone may yet take it
        if last.outcome == "completed":
            return _need(row, "sent_back", "was sent back, and is open again.", again)
        detail = f"is open again: its attempt ended as {last.outcome}."
        return _need(row, "failed", detail, f"To see why: comms workers {last.id}. {again}")

    def _failure(self, call: Call, pin: Pin) -> str | None:
        """A runner's report is its session's words, so is only for those who may read them."""
        if call.human or not pin.reporter:
            return pin.failure
        if self._rules.trusts(call.connection.session, [pin.reporter]):
            return pin.failure
        return "Its spawn failed."


def _need(row: Row, reason: Any, detail: str, next_action: str = "") -> Need:
    return Need(task=row.id, reason=reason, detail=f"{row.id} {detail}", next_action=next_action)
