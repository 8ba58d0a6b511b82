"""The actions of `task` that wait, start workers or run Git."""

from __future__ import annotations

from argparse import Namespace

from comms.commands import spawning
from comms.commands.declaring import arg, command, flag
from comms.commands.front import Front
from comms.commands.task_board import REVISION, TASK, change, get, standing
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Sequence
    from typing import TypeVar

    from comms.client.caller import Caller
    from comms.client.tasks import Tasks
    from comms.client.workers import Workers

    T = TypeVar("T")

_SOME = arg("tasks", metavar="TASK", nargs="*", help="default: all on this board")


def _board(front: Front, session: Caller) -> Tasks:
    from comms.client.tasks import Tasks

    return Tasks(session, front.human, front.piped)


async def _on_board(front: Front, work: Callable[[Tasks], Awaitable[T]], cards: bool = False) -> T:
    return await front.with_session(lambda session: work(_board(front, session)), cards)


def _some(ids: Sequence[str]) -> str:
    if len(ids) > 4:
        return f"{', '.join(ids[:3])} and {len(ids) - 3} more"
    return ", ".join(ids)


@command(
    "comms task run t-1 claude-writer --worktree\ncomms task run --ready claude-writer --worktree",
    arg("task", metavar="TASK", without="ready", help="its ID; left out with --ready"),
    arg("profile", metavar="PROFILE", without="worker", help="what to run: see comms profiles"),
    arg("tasks", metavar="TASK", nargs="*", needs="ready", help="with --ready: only these"),
    flag("--ready", "every open task, each once it is ready", without="worker wait revision"),
    arg("--worker", metavar="WORKER", help="in place of PROFILE: this parked worker"),
    spawning.WAIT,
    *spawning.OPTIONS,
    REVISION,
)
async def run(front: Front, args: Namespace) -> int:
    """One card covers all that it starts. A worker that cannot write reviews the task."""
    options = spawning.options(args) | {"wait_approval": args.wait_approval}
    if args.cwd:
        options["cwd"] = spawning.folder(front, args.cwd)
    if args.ready:
        ids = await _on_board(
            front, lambda tasks: tasks.run_ready(args.profile, args.tasks, **options), cards=True
        )
        said = f"Scheduled {_some(ids)}. Each starts when it is ready, even after this closes."
        await front.done({"scheduled": ids}, Hint(said + " Next: {}", Do("task wait")))
        return 0

    async def start(workers: Workers) -> list[Worker]:
        worker = await _board(front, workers.session).run(
            args.task,
            args.profile,
            worker=args.worker,
            revision=args.revision,
            wait=args.wait,
            admit=False,
            **options,
        )
        return [worker]

    status = await spawning.report(front, start, waits=args.wait)
    if args.wait and not status and not front.json:
        task = await get(front, args.task)
        if task.state == "review":
            said = f"{task.id} is in review. If the result will do: {{}}"
            await front.hint(Hint(said, Do("task accept", task.id, merge=bool(task.branch))))
    return status


@command("comms task unschedule", _SOME)
async def unschedule(front: Front, args: Namespace) -> None:
    ids = await _on_board(front, lambda tasks: tasks.unschedule(*args.tasks))
    said = "No task was scheduled."
    if ids:
        said = f"No longer scheduled: {_some(ids)}. Workers that have started go on."
    await front.done({"unscheduled": ids}, said)


@command(
    "comms task wait t-1 --timeout 1h",
    _SOME,
    arg("--timeout", type=durations.parse, metavar="TIME", help="give up after this long"),
)
async def wait(front: Front, args: Namespace) -> int:
    """It exits 1 unless each task that it reports is in review or accepted."""
    if args.timeout is not None and args.timeout <= 0:
        raise CommsError("BAD_INPUT", "The timeout must be more than 0.", "Leave it out for none.")
    front.only_looks()
    if front.human and not front.json:
        for task_id in args.tasks:
            await front.hint(_outlook(await get(front, task_id)))
    found = await _on_board(front, lambda tasks: tasks.wait(*args.tasks, timeout=args.timeout))
    await front.views.needs(found)
    return 0 if all(need.good for need in found) else 1


def _outlook(task: Task) -> Hint | str:
    """What the wait is for, if it is likely to last."""
    if task.state == "blocked":
        return f"{task.id} waits for {', '.join(task.blocked_by)} to be accepted."
    if task.state == "open" and not (task.scheduled or task.attempts):
        return Hint(
            "Nobody has {} yet. To start it: {}", task.id, Do("task run", task.id, "PROFILE")
        )
    if task.state in ("running", "claimed") and task.assignee:
        return f"Waiting for {task.id}, which {task.assignee.name} has. Ctrl-C leaves it running."
    return ""


@command(
    "comms task diff t-1 --stat",
    TASK,
    flag("--stat", "only the files, and how much each changes"),
    arg("--attempt", type=int, metavar="N", help="of its nth attempt"),
)
async def diff(front: Front, args: Namespace) -> None:
    """Piped, it is a patch that git apply takes."""
    options = []
    if args.stat:
        options.append(f"--stat={min(front.width, 200)}")
    elif front.raw:
        options.append("--binary")
    front.only_looks()
    patch = await _on_board(
        front,
        lambda tasks: tasks.diff(args.task, *options, attempt=args.attempt, limit=front.budget),
    )
    await front.views.diff(args.task, patch)
    if not patch and not front.json:
        await front.hint(f"{args.task} changes nothing.")
    elif len(patch) == front.budget:
        await front.hint(f"That is only the start. In a shell: {Do('task diff', args.task)}", True)


@command(
    "comms task accept t-1 --merge",
    arg("tasks", metavar="TASK", nargs="+", help="one or more, taken in order"),
    flag("--merge", "land its change first, or else change nothing"),
    arg("--note", metavar="TEXT", help="a note for its history"),
    REVISION,
)
async def accept(front: Front, args: Namespace) -> None:
    """Only this completes a task, so that those which depend on it can start."""
    (task_id,) = args.tasks
    if args.merge:
        task, merged = await _on_board(
            front, lambda tasks: tasks.merge(task_id, args.note or "", revision=args.revision)
        )
        said = f"{task.id} is accepted, and merged into {merged.into} ({merged.commit[:10]})."
        if not merged.changed:
            said = f"{task.id} is accepted. It has no change that {merged.into} lacks."
        return await front.done({**task.dump(), "merged": merged}, said)
    task = await change(front, "accept", task=task_id, revision=args.revision, note=args.note)
    await front.done(task, standing(task))
    if task.branch:
        from comms.client import changes

        if changes.awaits_merge(task.work):
            merge = Do("task accept", task.id, merge=True)
            await front.hint(Hint("Its change is not merged. To merge it: {}", merge), warn=True)
