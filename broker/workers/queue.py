"""Whose turn it is. Pure.

Slots go first in, first out. A parent shares its slot with one child at a time, so parents can
never fill the slots and starve the children that they wait for. A writer also needs its tree's
lease; while it waits for that, others may pass it, but no later writer of the same tree.
"""

from collections.abc import Callable, Iterable

from comms.protocol.worker_records import Plan, inside

from .runs import Run


def contend(a: Plan, b: Plan) -> bool:
    """Whether both write to one tree. Outside Git, a folder includes all that is below it."""

    def covers(outer: Plan, inner: Plan) -> bool:
        return outer.tree == inner.tree or (not outer.git and inside(inner.tree, outer.tree))

    return a.write and b.write and (covers(a, b) or covers(b, a))


def turns(
    unparked: Iterable[Run], slots: int, is_held: Callable[[Run], bool] = lambda run: False
) -> list[tuple[Run, str | None]]:
    """Each queued run, with why it has to wait, or None if it starts now."""
    runs = list(unparked)
    writers = [run for run in runs if run.state != "queued" and run.plan.write]
    active = {run.id: run for run in runs if run.state in ("running", "stopping")}
    verdicts: list[tuple[Run, str | None]] = []
    for run in (run for run in runs if run.state == "queued"):
        holder = next((other for other in writers if contend(run.plan, other.plan)), None)
        sharing = {other.parent for other in active.values()} & active.keys()
        borrows = run.parent in active and run.parent not in sharing
        if is_held(run):
            verdicts.append((run, "Waits for a step in its worktree to end."))
        elif holder:
            verdicts.append((run, f"Waits for the write lease, behind {holder.id}."))
        elif len(active) - len(sharing) >= slots and not borrows:
            verdicts.append((run, "Waits for a slot."))
        else:
            verdicts.append((run, None))
            active[run.id] = run
        if run.plan.write:
            writers.append(run)
    return verdicts
