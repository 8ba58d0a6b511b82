"""What a supervisor does in its worker's own worktree: prepare it first, and record it last."""

from collections.abc import Callable
from typing import Literal

from comms.hosts.headless import Failure
from comms.protocol.work_records import Checkout, Facts, Step, Worktree
from comms.protocol.worker_records import Ending, Job
from comms.work import steps
from comms.workers import answers


class OwnWorktree:
    def __init__(
        self, job: Job, worktree: Worktree, folder: str, note: Callable[[str, str], None]
    ) -> None:
        self._job = job
        self._worktree = worktree
        self._folder = folder
        self._note = note

    async def prepare(self) -> None:
        """Raises Failure, and then no model starts."""
        facts = await self._perform("prepare")
        for command in facts.commands:
            self._note("comms", f"Set-up ran for {command.seconds:g} s: {command.line}")
        if facts.outcome == "done" and self._job.merge:
            facts = await self._perform("merge")
        if facts.outcome == "failed":
            detail = f"{facts.detail} Nothing was started. Another set-up line needs a new card."
            raise Failure(detail, facts.commands[-1].tail)
        if facts.outcome != "done":
            said = f"{facts.detail} {facts.next_action}"
            raise Failure("Its worktree could not be prepared, so nothing was started.", said)

    async def record(self, ending: Ending, title: str, signature: str) -> None:
        """Whatever the outcome, the branch holds the work. Adds that to the ending."""
        subject = answers.subject(ending.text) if ending.outcome == "completed" else None
        facts = await self._perform("record", f"{subject or title}\n\n{signature}")
        if facts.snapshot:
            ending.snapshot = facts.snapshot
            ending.head = facts.snapshot.commit
            return
        # Git's words may quote the worker's, so they stay out of the detail, which anyone sees.
        self._note("comms", facts.detail)
        detail = "Its work could not be committed, and is left as it was."
        ending.detail = f"{ending.detail[:900]} {detail}".strip()
        if ending.outcome == "completed":
            ending.outcome = "failed"
            ending.partial = ending.text
            ending.text = f"{facts.detail} {facts.next_action}"

    async def _perform(
        self, kind: Literal["prepare", "merge", "record"], message: str = ""
    ) -> Facts:
        step = Step(
            kind=kind,
            worktree=self._worktree,
            checkout=self._job.checkout or Checkout(origin=self._worktree.origin),
            folder=self._folder,
            confine=self._job.plan.confine,
            number=self._job.number,
            message=message,
        )
        return await steps.perform_async(step)
