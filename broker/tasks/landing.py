"""Landing a task's work on its target: who may, in what order, and what each step's facts mean.

    build     the standing commit is put on the target's tip, checked there, and committed
    advance   that commit is recorded, and then the target moves, only from the checked tip

One landing at a time has its turn on a target. The task is accepted only once the target has moved.
"""

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.inert import tail
from comms.protocol.operations.errands import LandTask, Next
from comms.protocol.records import Card
from comms.protocol.task_records import Merged, Problem
from comms.protocol.work_records import Checkout, Facts
from comms.system import project

from ..server.connection import Call
from ..server.router import handles
from ..store.database import Store
from ..workers.errands import OpenErrand, Wish
from ..workers.life import Workers
from ..workers.permits import MERGE, Permits
from . import rows, shown
from .attempts import Attempts, Built, Tried
from .board import Board, Move, actor
from .flow import Flow, problem_of
from .removal import Removals
from .rows import Row
from .rules import Rules, origin_of
from .waits import BoardWaits

_STEPS = 12  # of one landing, whose target may keep moving under it


class Landings:
    def __init__(
        self,
        store: Store,
        permits: Permits,
        workers: Workers,
        attempts: Attempts,
        rules: Rules,
        board: Board,
        flow: Flow,
        removals: Removals,
        waits: BoardWaits,
    ) -> None:
        self._store = store
        self._permits = permits
        self._workers = workers
        self._errands = workers.errands
        self._attempts = attempts
        self._rules = rules
        self._board = board
        self._flow = flow
        self._removals = removals
        self._waits = waits

    @handles(LandTask)
    def land(self, call: Call, request: LandTask) -> Next | None:
        if errand := self._errands.get(request.id):
            return Next(errand=errand.public())
        row, work = self._allowed(call, request)
        if work.merged:
            return self._removals.begin(request.id, work.run.id, call.connection.process)
        key = MERGE.key(row.id, work.commit, request.message, request.anyway, request.keep_commits)
        card = self._card(call, row, work, request)
        if card and not self._permits.use(call, key):
            self._permits.seek(call, key, card, request.approval, lambda: self.land(call, request))
            return None
        wish = Wish.load(vars(request) | {"by": actor(call), "human": call.human})

        def in_turn() -> Next | None:
            row, standing = self._allowed(call, request)
            if standing.seq != work.seq:
                raise CommsError("STALE", f"{row.id} has had another attempt meanwhile.")
            if standing.merged:
                return Next()
            if not self.has_turn(standing):
                return None
            self._flow.advance(Move(row, "land", wish.by, wish.human), standing, "asked")
            errand = self.begin(request.id, row, standing, call.connection.process, wish)
            return Next(errand=errand.public())

        self._waits.until(call, in_turn)
        return None

    def _allowed(self, call: Call, request: LandTask) -> tuple[Row, Tried]:
        row = rows.find(self._store, request.task, None if call.human else call.connection.scope)
        self._rules.check(call, row, "merge", request.revision)
        self._rules.check_readable(call, row, "cannot land it")
        work = landable(row, self._attempts.work(row))
        if not call.human and self._workers.is_fenced(call.session.id):
            cause = f"A worker in a worktree cannot land {row.id}."
            raise CommsError("HUMAN_REQUIRED", cause, "Say in your report that it is ready.")
        self._rules.check_tree(call, row, work)
        if request.anyway or request.keep_commits:
            call.require_human("land with --anyway or --keep-commits")
        if not (request.anyway or work.merged) and (against := objection(work)):
            fix = Hint(
                "To have it mended: {}. A person can land it as it is: {}",
                Do("task fix", row.id),
                Do("task accept", row.id, merge=True, anyway=True),
                person="To have it mended: {}. To land it as it is: {}",
            )
            raise CommsError("TASK_STATE", f"Cannot land {row.id}: {against}", fix)
        return row, work

    def _card(self, call: Call, row: Row, work: Tried, request: LandTask) -> Card | None:
        """For an agent, and for anyone who was last shown another commit."""
        from comms.work import card as checkout_card

        seen = shown.last(self._store, call, row)
        changed = seen not in (None, work.commit)
        by_an_agent = not call.human and (call.session.agent or call.connection.marked)
        if not (changed or by_an_agent):
            return None
        checkout = _checkout(work)
        target = checkout.target or "the branch that is checked out"
        verdict = {"approve": "approved", "changes": "sent back", None: "not reviewed"}[
            work.verdict
        ]
        standing = f"{(work.commit or '')[:12]}: checks {work.check or 'not run'}, {verdict}"
        facts = [("In", f"{checkout.origin}, on {target}"), ("Commit", standing)]
        if changed:
            facts.insert(0, ("Changed", f"since it was last shown, at {(seen or '')[:12]}"))
        facts.append(("Message", _message(row, work, request.message)))
        facts += checkout_card.facts(checkout, work.run.plan.confine)
        if warning := checkout_card.warning(checkout, work.run.plan.confine):
            facts.insert(0, ("Warning", warning))
        card = Card(
            id="",
            title=f"land {row.id}",
            subject=row.title,
            yes="It is checked on that branch, and committed there in your name.",
            no="Nothing changes.",
            facts=facts,
            preview=work.snapshot.stat if work.snapshot else "",
            whole=True,
        )
        if not (changed or warning):
            place = f"Onto {target} in {tail(checkout.origin, 40)}"
            card.gist = [f"{row.id} {row.title}", place, "Checks it, and commits it in your name"]
        return card

    def has_turn(self, work: Tried) -> bool:
        if work.run.id in self._errands.open:
            return False
        repository = project.of(origin_of(work.run)).root
        target = _checkout(work).target
        for errand in self._errands.open.values():
            if errand.purpose == "land" and errand.step:
                other = errand.step.checkout
                may_be_the_same = not (target and other.target) or target == other.target
                if may_be_the_same and project.of(other.origin).root == repository:
                    return False
        return True

    def begin(
        self, errand_id: str, row: Row, work: Tried, process: str | None, wish: Wish | None
    ) -> OpenErrand:
        """With no `wish` it lands by itself, in its charter's runner."""
        errand = self._errands.begin(
            errand_id,
            "land",
            work.run,
            process,
            task=row.id,
            attempt=work.seq,
            wish=wish,
            charter=None if wish else work.run.charter,
        )
        if work.built and _is_as_wished(work.built, wish or Wish()):
            self._advance(errand, work, work.built)  # it may have been cut short halfway
        else:
            self._build(errand, row, work)
        return errand

    def _build(self, errand: OpenErrand, row: Row, work: Tried) -> None:
        wish = errand.wish or Wish()
        self._attempts.save(work, built=None)
        self._errands.hand_out(
            errand,
            work.run,
            "build",
            commit=work.commit,
            message=_message(row, work, wish.message),
            keep_commits=wish.keep_commits,
            anyway=wish.anyway,
            attended=wish.attended and wish.human,
        )

    def _advance(self, errand: OpenErrand, work: Tried, built: Built) -> None:
        self._attempts.save(work, built=built)
        checkout = _checkout(work).but(target=built.target)
        self._errands.hand_out(
            errand, work.run, "advance", checkout=checkout, tip=built.tip, commit=built.commit
        )

    def reported(self, errand: OpenErrand, row: Row, work: Tried, facts: Facts) -> None:
        assert errand.step
        target = facts.target or errand.step.checkout.target or ""
        building = errand.step.kind == "build"
        if building and facts.commands:
            work.commands = facts.commands
        if building and facts.outcome == "done":
            assert facts.tip and facts.commit
            overruled = any(command.status != 0 for command in facts.commands)
            built = Built(target=target, tip=facts.tip, commit=facts.commit, overruled=overruled)
            return self._advance(errand, work, built)
        if facts.outcome in ("done", "merged"):
            merged = Merged(
                tree=facts.tree or origin_of(work.run),
                into=target,
                commit=facts.commit or errand.step.commit or "",
                changed=facts.outcome == "done",
            )
            return self._landed(errand, row, work, merged)
        if facts.outcome == "moved" and errand.number < _STEPS:
            return self._build(errand, row, work)
        self._errands.end(errand)
        move = self._move(errand, row, work, "landing refused")
        if facts.outcome == "altered":
            self._altered(move, work, facts, attended=errand.wish is not None)
        elif facts.outcome == "conflict":
            self._flow.advance(move, work, "faulted", problem_of("conflict", facts))
        elif facts.outcome == "failed":
            self._flow.advance(move, work, "faulted", problem_of("check", facts))
        else:
            self._flow.advance(move, work, "objected", problem_of("refused", facts))

    def abandoned(self, errand: OpenErrand, row: Row, work: Tried) -> None:
        """A runner's landing stays due. Anyone else's waits for them to repeat it."""
        if not errand.wish:
            return
        detail = "Its landing was cut short before it made a commit. Nothing has landed."
        if work.built:
            detail = f"Its landing was cut short while it moved {work.built.target}."
        again = Do("task accept", row.id, merge=True, anyway=errand.wish.anyway)
        repeat = Hint("To finish it: {}", again)
        problem = Problem(kind="refused", detail=detail, code="INTERRUPTED", hint=repeat)
        self._flow.advance(
            self._move(errand, row, work, "landing cut short"), work, "objected", problem
        )

    def _altered(self, move: Move, work: Tried, facts: Facts, attended: bool) -> None:
        """What a hook has changed was neither checked nor seen, so it is a new attempt."""
        assert facts.snapshot
        row = move.row
        problem = problem_of("refused", facts)
        problem.hint = Hint(
            "Look at that with {}, then run {} again.",
            Do("task diff", row.id),
            Do("task accept", row.id, merge=True),
        )
        self._attempts.save(work, problem=problem)
        again = work.made_by == "hook"  # one that changes it every time would never let it land
        new = self._flow.recorded(row, work, facts.snapshot, "hook")
        if not new or (again and not attended):
            self._flow.advance(move, new or work, "objected", problem)
        elif attended:
            self._flow.advance(move, new, "edited")
        else:
            self._flow.committed(move, new)

    def _landed(self, errand: OpenErrand, row: Row, work: Tried, merged: Merged) -> None:
        move = self._move(errand, row, work, "merge")
        move.note = errand.wish.note if errand.wish else ""
        if merged.changed and _checkout(work).checks:
            passed = all(command.status == 0 for command in work.commands)
            work.check = "passed" if passed else "failed"
        self._attempts.save(work, merged=merged, built=None, problem=None)
        row.state = "accepted"
        row.stage = None
        row.unmerged = False
        self._errands.save(errand, purpose="remove")
        self._board.record(move)
        self._removals.after_landing(errand, work)

    def _move(self, errand: OpenErrand, row: Row, work: Tried, action: str) -> Move:
        if wish := errand.wish:
            return Move(row, action, wish.by, wish.human)
        return self._flow.by_comms(row, work, action)


def landable(row: Row, work: Tried | None) -> Tried:
    if not work:
        run = Hint("Run {}.", Do("task run", row.id, "PROFILE", worktree=True))
        raise CommsError(
            "NO_CHANGE", f"No worker has attempted {row.id}, so it has no change.", run
        )
    if not work.run.worktree:
        cause = f"{work.run.id} had no worktree, so it has no change of its own."
        fix = "git diff shows the shared tree, and accept needs no --merge."
        raise CommsError("NO_CHANGE", cause, f"{fix} Next time, run the task with --worktree.")
    if not work.commit:
        fix_it = Hint("To have its worker try again: {}", Do("task fix", row.id))
        raise CommsError("NO_CHANGE", f"No commit of {work.run.id} has been recorded.", fix_it)
    return work


def objection(work: Tried) -> str | None:
    """What only a person's `--anyway` overrules. All of it is about this very commit."""
    if work.verdict == "changes":
        return "this very commit was sent back."
    if work.check == "failed":
        return "it failed its check."
    if work.snapshot and work.snapshot.faults:
        return " ".join(work.snapshot.faults)
    return None


def _is_as_wished(built: Built, wish: Wish) -> bool:
    """Whether the commit that an earlier landing built will do."""
    if wish.message or wish.keep_commits:
        return False
    return wish.anyway or not built.overruled


def _checkout(work: Tried) -> Checkout:
    return work.run.terms.checkout or Checkout(origin=origin_of(work.run))


def _message(row: Row, work: Tried, given: str | None) -> str:
    return given or work.subject or row.title
