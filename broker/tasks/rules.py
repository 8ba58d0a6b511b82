"""Who may read a task, who may change it, and when. Each check raises, or changes nothing."""

from collections.abc import Iterable

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system import project

from ..consent.projection import Projection
from ..server.connection import Call
from ..server.session import Session
from ..store.database import Store
from ..workers.errands import Errands
from ..workers.runs import Run
from . import rows
from .attempts import Attempts, Tried
from .rows import HELD, MOVES, Row

_NEED_DEPENDENCIES = ("claim", "run", "fix", "review", "accept", "merge")
_NEED_AN_IDLE_WORKER = ("release", "assign", "run", "fix", "accept", "merge")
_VERBS = {"verdict": "give a verdict on", "comment": "comment on"}


class Rules:
    def __init__(
        self, store: Store, projection: Projection, attempts: Attempts, errands: Errands
    ) -> None:
        self._store = store
        self._projection = projection
        self._attempts = attempts
        self._errands = errands
        self._sessions = projection.directory.sessions

    def trusts(self, me: Session | None, authors: Iterable[str]) -> bool:
        """Whether an agent may read what these sessions wrote."""
        for author in authors:
            if me is None:
                return False
            if author != me.id and not self._projection.contacts.approved(
                me, self._sessions[author]
            ):
                return False
        return True

    def check(self, call: Call, row: Row, action: str, revision: int | None) -> None:
        verb = _VERBS.get(action, action)
        if action == "claim":
            self._check_free(call, row, [row.assignee])
        elif action == "run" and row.state == "claimed":
            self.check_takeover(call, row)
        if row.state not in MOVES[action][0]:
            state = "in review" if row.state == "review" else row.state
            fix = Hint("To see where it stands: {}", Do("task show", row.id))
            raise CommsError("TASK_STATE", f"Cannot {verb} {row.id}: it is {state}.", fix)
        if action != "comment":
            self._check_no_errand(row, verb)
        if action in _NEED_AN_IDLE_WORKER:
            self._check_idle(row, action)
        if action in _NEED_DEPENDENCIES and (unmet := rows.unmet(self._store, row)):
            raise CommsError("TASK_BLOCKED", f"{row.id} is blocked by {', '.join(unmet)}.")
        if not call.human and (who := self._who_else(call.session, row, action)):
            raise CommsError("HUMAN_REQUIRED", f"Only {who} or a person can {verb} {row.id}.")
        if revision not in (None, row.revision):
            raise CommsError("STALE", f"{row.id} is at revision {row.revision}, not {revision}.")

    def allows(self, call: Call, row: Row, action: str) -> bool:
        if row.state not in MOVES[action][0]:
            return False
        try:
            self.check(call, row, action, None)
        except CommsError:
            return False
        return True

    def may_read(self, call: Call, row: Row) -> bool:
        return call.human or self.trusts(call.connection.session, row.authors)

    def check_readable(self, call: Call, row: Row, so: str = "cannot hand it to a worker") -> None:
        if not self.may_read(call, row):
            cause = f"This session may not read {row.id}, so {so}."
            raise CommsError("HUMAN_REQUIRED", cause, "Have contact with its creator approved.")

    def check_takeover(self, call: Call, row: Row) -> None:
        """Whether the caller may have a worker do the task in place of whoever has it."""
        parent = self._attempts.parent_of(row.assignee)
        owners = [row.assignee, parent]
        if parent and (row.state == "review" or row.stage in ("fix", "paused")):
            # The terminal that ran it may have closed long since.
            if self._sessions[parent].presence == "offline":
                return
            owners.append(row.creator)
        self._check_free(call, row, owners)

    def check_tree(self, call: Call, row: Row, work: Tried) -> None:
        """Whether the caller may change the checkout that the task's work lands in."""
        tree = origin_of(work.run)
        me = call.connection.session
        if not call.human and not self._writes_in(call.session, tree):
            cause = f"Only a person, or a session that may write in {tree}, can merge {row.id}."
            raise CommsError("HUMAN_REQUIRED", cause)
        if (holder := self.leaseholder(work)) and not (me and me.id == holder.id):
            cause = f"Cannot merge {row.id}: {holder.id} holds the write lease of {tree}."
            raise CommsError("TASK_STATE", cause, _wait_or_stop(holder))

    def leaseholder(self, work: Tried) -> Run | None:
        """The writer whose files a landing of this work could change under it."""
        tree = origin_of(work.run)
        target = work.run.terms.checkout and work.run.terms.checkout.target
        for run in self._attempts.runs.unparked.values():
            if run.state != "queued" and run.plan.write and run.plan.tree == tree:
                branch = project.of(tree).branch
                return run if not (target and branch) or branch == target else None
        return None

    def _writes_in(self, me: Session, tree: str) -> bool:
        if run := self._attempts.runs.get(me.id):
            return run.live and run.plan.write and run.plan.tree == tree
        return bool(me.cwd) and project.of(me.cwd).checkout == tree

    def _check_free(self, call: Call, row: Row, owners: list[str | None]) -> None:
        if row.state in HELD and row.assignee and call.session.id not in owners:
            owner = self._projection.for_session(call.session).who(row.assignee)
            cause = f"{row.id} belongs to {owner.name} ({owner.id})."
            fix: Hint | str = ""
            if self._attempts.parent_of(row.assignee):
                fix = Hint("To see where it stands: {}", Do("task show", row.id))
            elif self._sessions[row.assignee].presence == "offline":
                fix = Hint("That session is gone. To free the task: {}", Do("task release", row.id))
            raise CommsError("TASK_TAKEN", cause, fix, owner=owner.id)

    def _check_idle(self, row: Row, action: str) -> None:
        for attempt in self._attempts.live(row):
            role = "reviewer" if attempt.review else "worker"
            cause = f"Cannot {action} {row.id}: its {role} is {attempt.run.state}."
            raise CommsError("TASK_STATE", cause, _wait_or_stop(attempt.run))

    def _check_no_errand(self, row: Row, verb: str) -> None:
        """Any other errand gives way to a change."""
        errand = self._errands.of_task(row.id)
        if errand and errand.purpose == "land":
            wait = Hint("Wait for that: {}", Do("task wait", row.id))
            raise CommsError("TASK_STATE", f"Cannot {verb} {row.id}: it is landing.", wait)
        if errand and errand.purpose == "attach":
            cause = f"Cannot {verb} {row.id}: a person has taken its worker over."
            raise CommsError("TASK_STATE", cause, "Try again once they have left its screen.")

    def _who_else(self, me: Session, row: Row, action: str) -> str | None:
        """Who may do this, if `me` may not."""
        if action in ("claim", "run", "comment"):  # none of these shows any of its text
            return None
        if action == "fix":
            work = self._attempts.work(row)
            leads = work and me.id in (work.run.parent, work.run.recipient)
            return None if leads else "its worker's parent"
        if action in ("release", "review") or (action == "assign" and row.assignee):
            holders = row.assignee, self._attempts.parent_of(row.assignee), row.creator
            return None if me.id in holders else "its assignee, its creator"
        roles = self._attempts.roles(row, me.id)
        if action in ("accept", "merge") and roles:
            return "another session than the worker that attempted it"
        if action == "verdict" and ("worker" in roles or me.id == row.assignee):
            return "another session than the one that did the work"
        if action == "verdict" and "reviewer" in roles:
            return None
        if me.id == row.creator or self.trusts(me, row.authors):
            return None
        return "its creator, a contact of its authors"


def origin_of(run: Run) -> str:
    """The person's checkout that a worktree's work lands in."""
    assert run.worktree
    return run.terms.checkout.origin if run.terms.checkout else run.worktree.origin


def _wait_or_stop(run: Run) -> Hint:
    return Hint("Wait for it, or run {}.", Do("stop", run.id))
