"""Who may start what: a person's card for a session, and the card's own terms for a worker."""

import os
from collections.abc import Sequence

from comms.plans import profiles
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan, inside
from comms.system.config import Config

from .permits import SPAWN
from .queue import contend
from .runs import Run, Runs

LIVE_LIMIT = 256  # each has a supervisor process, even while it is queued


def check_room(runs: Runs, count: int) -> None:
    if len(runs.unparked) + count > LIVE_LIMIT:
        cause = f"The limit is {LIVE_LIMIT} workers queued or running."
        raise CommsError("BROKER_BUSY", cause, "Wait for some, or stop them.")


def below(settings: Config, plan: Plan) -> list[Plan]:
    """The profiles that could come to run below a new worker."""
    found: dict[str, Plan] = {}
    level = [plan]
    for _ in range(settings.max_depth - 1):
        names = dict.fromkeys(name for each in level for name in each.spawn if name not in found)
        level = [profiles.resolve(settings, name, plan.cwd) for name in names]
        found |= {each.profile: each for each in level}
    return list(found.values())


def check_nested(settings: Config, runs: Runs, parent: Run, plan: Plan, siblings: bool) -> None:
    """Nobody is asked about a worker's spawn, so it stays within what its own card showed."""
    shown = next((each for each in parent.shown if each.profile == plan.profile), None)
    deepest = min(parent.deepest, settings.max_depth)
    if parent.state != "running":
        raise CommsError("WORKER_STATE", f"{parent.id} is {parent.state}, so it cannot spawn.")
    if plan.profile not in parent.plan.spawn:
        may = ", ".join(parent.plan.spawn) or "nothing"
        cause = f"The profile {parent.plan.profile} may spawn {may}; not {plan.profile}."
    elif parent.depth >= deepest or not shown:
        cause = f"Workers go {deepest} deep at most, and this one is at that depth."
    elif not inside(plan.cwd, parent.plan.cwd):
        cause = f"A worker can spawn only inside its own folder, {parent.plan.cwd}."
    elif not profiles.within(settings, plan, shown):
        cause = f"The profile {plan.profile} now allows more than the card showed."
    elif siblings and not parent.siblings:
        cause = "The card that started this worker did not let workers message each other."
    elif plan.worktree:
        return None  # it will have a lease of its own
    else:
        return check_lease(runs, parent.id, plan)
    raise CommsError("NOT_ALLOWED", cause)


def check_lease(runs: Runs, parent_id: str, plan: Plan) -> None:
    """A child that needs its ancestor's lease would wait for one that waits for it."""
    while above := runs.get(parent_id):
        if above.live and contend(above.plan, plan):
            cause = f"{above.id} holds the write lease of {plan.tree} for as long as it runs."
            fix = "Spawn a reader, or give the writer a worktree of its own: --worktree."
            raise CommsError("WOULD_DEADLOCK", cause, fix)
        parent_id = above.parent


def check_revival(settings: Config, runs: Runs, run: Run) -> None:
    """A follow-up runs the plan that was approved, if today's profile still allows that."""
    now = profiles.resolve(settings, run.plan.profile, _approved_folder(run.plan))
    if not profiles.within(settings, run.plan, now):
        cause = f"The profile {run.plan.profile} has changed since {run.id} was approved."
        raise CommsError("NOT_ALLOWED", cause, "Spawn a new worker.")
    check_lease(runs, run.parent, run.plan)


def _approved_folder(plan: Plan) -> str:
    """The folder on its card. Its worktree may have been removed, to be made again."""
    if not plan.origin:
        return plan.cwd
    folder = os.path.join(plan.origin, os.path.relpath(plan.cwd, plan.tree))
    return folder if os.path.isdir(folder) else plan.origin


def key(settings: Config, runs: Sequence[Run], texts: Sequence[str]) -> str:
    """Stands for all that a card covers, so that its Yes fits this spawn and no other."""
    covered = [(run.plan, run.terms, run.reviewer, run.shown, run.schema) for run in runs]
    siblings = [run.siblings for run in runs]
    return SPAWN.key(covered, siblings, texts, settings.max_depth)
