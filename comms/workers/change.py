"""The change that a reviewer is shown. Most reviewers have no shell to ask Git for it."""

import os
from dataclasses import dataclass

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Job
from comms.work import diffs
from comms.workers.transcript import private

INLINE_BYTES = 24_000


@dataclass(frozen=True)
class Change:
    what: str  # such as "the uncommitted work in your folder"
    path: str  # of the patch
    text: str | None  # the same, unless it is too long for a briefing


def for_reviewer(job: Job, scratch: str) -> Change | None:
    """None for any other worker, and where there is no change to show. Blocks."""
    what, patch = _find(job)
    if not patch:
        return None
    path = os.path.join(scratch, "change.diff")
    with open(path, "wb", opener=private) as file:
        file.write(patch)
    text = patch.decode(errors="replace") if len(patch) <= INLINE_BYTES else None
    return Change(what, path, text)


def _find(job: Job) -> tuple[str, bytes]:
    plan = job.plan
    if job.duty and job.duty.base and job.duty.head:
        return "the change to review", diffs.between(plan.tree, job.duty.base, job.duty.head)
    if not (is_reviewer(job) and plan.git):
        return "", b""
    if patch := diffs.uncommitted(plan.tree):
        return "the uncommitted work in your folder", patch
    try:
        return "the last commit, as nothing is uncommitted", diffs.between(
            plan.tree, "HEAD^", "HEAD"
        )
    except CommsError:
        return "", b""  # it has no commit before the last


def is_reviewer(job: Job) -> bool:
    return job.duty.kind == "review" if job.duty else job.plan.reviews
