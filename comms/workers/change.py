"""The change that a reviewer is shown. Most reviewers have no shell to ask Git for it."""

import contextlib
import os
from dataclasses import dataclass

from comms.hosts.headless import Driver
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Job
from comms.work import diffs, faults
from comms.workers.transcript import private

INLINE_BYTES = 24_000


@dataclass(frozen=True)
class Change:
    what: str  # such as "the uncommitted work in your folder"
    path: str  # of the patch
    text: str | None  # the same, unless it is too long for a briefing


def for_reviewer(job: Job, host: Driver) -> Change | None:
    """None for any other worker, and where there is no change to show. Blocks."""
    what, patch = _find(job, host)
    if not patch:
        return None
    path = os.path.join(host.places.scratch, "change.diff")
    with open(path, "wb", opener=private) as file:
        file.write(patch)
    text = patch.decode(errors="replace") if len(patch) <= INLINE_BYTES else None
    return Change(what, path, text)


def _find(job: Job, host: Driver) -> tuple[str, bytes]:
    plan = job.plan
    if job.duty and job.duty.base and job.duty.head:
        return "the change to review", _between(host, job.duty.base, job.duty.head)
    if not (is_reviewer(job) and plan.git):
        return "", b""
    hidden = host.unreadable(diffs.uncommitted_files(plan.tree))
    if patch := diffs.uncommitted(plan.tree, but=hidden) + _named(hidden):
        return "the uncommitted work in your folder", patch
    with contextlib.suppress(CommsError):  # it has no commit before the last
        return "the last commit, as nothing is uncommitted", _between(host, "HEAD^", "HEAD")
    return "", b""


def _between(host: Driver, start: str, commit: str) -> bytes:
    tree = host.plan.tree
    hidden = host.unreadable(diffs.files_between(tree, start, commit))
    return diffs.between(tree, start, commit, but=hidden) + _named(hidden)


def _named(hidden: list[str]) -> bytes:
    if not hidden:
        return b""
    why = "Also changed, but left out because the user's rules forbid you to read them"
    return f"\n{why}: {faults.some(hidden)}\n".encode()


def is_reviewer(job: Job) -> bool:
    return job.duty.kind == "review" if job.duty else job.plan.reviews
