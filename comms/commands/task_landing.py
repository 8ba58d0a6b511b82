"""`task accept`, and how a landing or a removal is told."""

from __future__ import annotations

from comms.commands import spawning
from comms.commands.declaring import Args, arg, command, flag
from comms.commands.front import Front
from comms.commands.task_board import REVISION, board, on_board, standing
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import Merged, Task

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from comms.client.tasks import Tasks


@command(
    'comms task accept t-1 t-2 --merge\ncomms task accept t-1 --merge --message "Retry on 503"',
    arg("tasks", metavar="TASK", nargs="+", help="one or more, taken in order"),
    flag("--merge", "first check its change on the target, and land it as one commit"),
    arg("--message", metavar="TEXT", needs="merge", without="keep_commits", help="of that commit"),
    flag("--keep-commits", "land each of its worker's commits instead", needs="merge"),
    flag("--anyway", "despite a failed check or hook, or a verdict of changes", needs="merge"),
    arg("--note", metavar="TEXT", help="a note for its history"),
    spawning.WAIT_APPROVAL,
    REVISION,
)
async def accept(front: Front, args: Args) -> None:
    """Only this completes a task, so that those which depend on it can start.
    It stops at the first that fails."""
    ids = list(dict.fromkeys(args.tasks))
    for name in ("message", "revision"):
        if len(ids) > 1 and getattr(args, name) is not None:
            raise accept.misuse(f"{front.label(name)} is for one task.")
    if not args.merge:  # a landing may show a card, which belongs to a session
        front.only_looks()
    for task_id in ids[1:]:  # so that a slip in the last is found before the first is accepted
        await board(front).get(task_id)
    results: list[dict[str, Any]] = []
    for task_id in ids:
        try:
            results.append(await _accept(front, args, task_id))
        except CommsError as error:
            if len(ids) > 1:
                if task_id not in error.message:
                    error.message = f"{task_id}: {error.message}"
                error.details["accepted"] = [each["id"] for each in results]
            if left := ids[len(results) + 1 :]:
                await front.hint(f"Stopped at {task_id}. Not tried: {', '.join(left)}.", warn=True)
            raise
    if front.json:
        await front.done(results[0] if len(args.tasks) == 1 else {"tasks": results}, "")


async def _accept(front: Front, args: Args, task_id: str) -> dict[str, Any]:
    if not args.merge:
        task = await on_board(
            front, lambda tasks: tasks.accept(task_id, args.note or "", revision=args.revision)
        )
        if not front.json:
            await front.done(task, standing(task))
        if task.unmerged:
            merge = Do("task accept", task.id, merge=True)
            await front.hint(Hint("Its change is not merged. To merge it: {}", merge), warn=True)
        return task.dump()

    def on_step(kind: str) -> None:
        if kind == "build":
            front.progress(f"Landing {task_id}: checking it on the target, then committing.")

    async def land(tasks: Tasks) -> tuple[Task, Merged]:
        return await tasks.merge(
            task_id,
            args.note or "",
            revision=args.revision,
            message=args.message,
            keep_commits=args.keep_commits,
            anyway=args.anyway,
            wait_approval=args.wait_approval,
            attended=front.has_keyboard,
            on_step=on_step,
        )

    again = Do("task accept", task_id, merge=True)
    said = "{} says where that left it, and {} finishes it."
    front.if_interrupted = Hint(said, Do("task show", task_id), again)
    task, merged = await on_board(front, land, cards=True)
    if not front.json:
        await front.done(task, _landed(task, merged))
    if merged.removal:
        await spawning.tell_of(front, merged.removal)
    return {**task.dump(), "merged": merged}


def _landed(task: Task, merged: Merged) -> str:
    if not merged.changed:
        return f"{task.id} is accepted. It has no change that {merged.into} lacks."
    return f"{task.id} is accepted, and merged into {merged.into} ({merged.commit[:10]})."
