"""The actions of `task` that wait, start workers or run Git."""

from __future__ import annotations

from comms.client.tasks import Tasks
from comms.commands import spawning
from comms.commands.declaring import Args, arg, command, flag
from comms.commands.front import Front
from comms.commands.task_board import FILE, REVISION, TASK, board, on_board
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Sequence

    from comms.client.workers import Workers

_SOME = arg("tasks", metavar="TASK", nargs="*", help="default: all on this board")


def _some(ids: Sequence[str]) -> str:
    if len(ids) > 4:
        return f"{', '.join(ids[:3])} and {len(ids) - 3} more"
    return ", ".join(ids)


@command(
    "comms task run t-1 claude-writer --worktree --check 'make test' --wait\n"
    "comms task run --ready claude-writer --worktree --into tonight --land",
    arg("task", metavar="TASK", without="ready", help="its ID; left out with --ready"),
    arg("profile", metavar="PROFILE", without="worker", help="what to run: see comms profiles"),
    arg("tasks", metavar="TASK", nargs="*", needs="ready", help="with --ready: only these"),
    flag("--ready", "every open task, each once it is ready", without="worker wait revision"),
    arg("--worker", metavar="WORKER", help="in place of PROFILE: this parked worker"),
    spawning.WAIT,
    *spawning.OPTIONS,
    *spawning.TERMS,
    spawning.WAIT_APPROVAL,
    REVISION,
)
async def run(front: Front, args: Args) -> int:
    """One card covers all that it starts. A worker that cannot write reviews the task."""
    options = spawning.options(args) | {"wait_approval": args.wait_approval}
    if args.cwd:
        options["cwd"] = spawning.folder(front, args.cwd)
    if args.ready:
        ids = await on_board(
            front, lambda tasks: tasks.run_ready(args.profile, args.tasks, **options), cards=True
        )
        await _scheduled(front, ids, "Scheduled {}. Each starts when it is ready")
        return 0

    async def start(workers: Workers) -> list[Worker]:
        worker = await Tasks(workers.session, front.human, front.piped).run(
            args.task,
            args.profile,
            worker=args.worker,
            revision=args.revision,
            wait=args.wait,
            admit=False,
            on_start=lambda started: spawning.say_waiting(front, started),
            **options,
        )
        return [worker]

    return await _attempt(front, args, start)


async def _scheduled(front: Front, ids: list[str], said: str) -> None:
    said += ", even after this closes. Next: {}"
    await front.done({"scheduled": ids}, Hint(said, _some(ids), Do("task wait")))


async def _attempt(
    front: Front, args: Args, start: Callable[[Workers], Awaitable[list[Worker]]]
) -> int:
    """After a wait, the task's standing counts: a worker can complete and yet fail the check."""
    status = await spawning.report(front, start, waits=args.wait)
    if not (args.wait and (need := (await board(front).get(args.task)).need)):
        return status
    if not (front.json or need.question):
        await front.hint(need.detail, warn=not need.good)
        await front.hint(need.hint or need.next_action)
    return status or int(not need.good)


@command(
    'comms task fix t-1 "Use the existing helper." --wait',
    TASK,
    arg("text", metavar="TEXT", nargs="?", stdin=True, rest="message", help="what is to change"),
    FILE,
    spawning.WAIT,
)
async def fix(front: Front, args: Args) -> int:
    """It goes to the same worker, conversation and worktree, with the evidence:
    a failed check, a conflict or a verdict."""

    async def start(workers: Workers) -> list[Worker]:
        tasks = Tasks(workers.session, front.human, front.piped)
        worker = await tasks.fix(
            args.task,
            args.text or "",
            wait=args.wait,
            admit=False,
            on_start=lambda started: spawning.say_waiting(front, started),
        )
        return [worker]

    return await _attempt(front, args, start)


@command(
    "comms task resume t-1",
    arg("id", metavar="TASK", nargs="?", help="one of its tasks, or the run's own ID"),
    spawning.WAIT_APPROVAL,
)
async def resume(front: Front, args: Args) -> None:
    """A run stops at its limit, at a lapsed login, after three failures in a row, and at a reboot.
    This shows a new card with the same terms."""
    ids = await on_board(
        front, lambda tasks: tasks.resume(args.id, wait_approval=args.wait_approval), cards=True
    )
    await _scheduled(front, ids, "The run goes on with {}")


@command("comms task unschedule", _SOME)
async def unschedule(front: Front, args: Args) -> None:
    ids = await on_board(front, lambda tasks: tasks.unschedule(*args.tasks))
    said = "No task was scheduled."
    if ids:
        said = f"No longer scheduled: {_some(ids)}. Workers that have started go on."
    await front.done({"unscheduled": ids}, said)


@command(
    "comms task wait t-1 --timeout 1h",
    _SOME,
    arg("--timeout", type=durations.parse, metavar="TIME", help="give up after this long"),
)
async def wait(front: Front, args: Args) -> int:
    """It exits 1 unless each task that it reports is in review or accepted."""
    if args.timeout is not None and args.timeout <= 0:
        raise CommsError("BAD_INPUT", "The timeout must be more than 0.", "Leave it out for none.")
    front.only_looks()
    if front.human and not front.json:
        for task_id in args.tasks:
            await front.hint(_outlook(await board(front).get(task_id)))
    found = await on_board(front, lambda tasks: tasks.wait(*args.tasks, timeout=args.timeout))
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
async def diff(front: Front, args: Args) -> None:
    """Piped, it is a patch that git apply takes."""
    options = []
    if args.stat:
        options.append(f"--stat={min(front.width, 200)}")
    elif front.raw:
        options.append("--binary")
    front.only_looks()
    patch = await on_board(
        front,
        lambda tasks: tasks.diff(args.task, *options, attempt=args.attempt, limit=front.budget),
    )
    await front.views.diff(args.task, patch)
    if not patch and not front.json:
        await front.hint(f"{args.task} changes nothing.")
    elif len(patch) == front.budget:
        await front.hint(f"That is only the start. In a shell: {Do('task diff', args.task)}", True)
