"""The actions of `comms task` that wait, start workers or run Git, on the asyncio client."""

import os
import sys
from argparse import Namespace
from typing import Any

from comms.client.session import Session
from comms.client.tasks import Tasks
from comms.client.workers import Workers
from comms.protocol.errors import CommsError
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker

from ..render import cards, task_cards
from .run import PREFIX, Run
from .worker_input import json_file
from .worker_output import report


def perform(run: Run, args: Namespace) -> int:
    if args.action == "run" and not args.ready:
        return _attempt(run, args)
    actions = {
        "run": _schedule,
        "unschedule": _unschedule,
        "wait": _wait,
        "diff": _diff,
        "accept": _merge,
    }

    async def work(session: Session) -> int:
        tasks = Tasks(session, run.human, piped=not run.on_screen)
        return await actions[args.action](run, args, tasks) or 0

    if not (args.ready and run.human):
        return run.with_session(work)
    from ..screens import terminal

    return run.with_session(work, terminal.confirm)


def _spawn_options(args: Namespace) -> dict[str, Any]:
    options = {
        "schema": args.schema and json_file(args.schema),
        "cwd": args.cwd and os.path.abspath(os.path.expanduser(args.cwd)),
        "effort": args.effort,
        "model": args.model,
        "worktree": args.worktree or None,
        "wait_approval": args.wait_approval,
    }
    return {name: value for name, value in options.items() if value is not None}


def _attempt(run: Run, args: Namespace) -> int:
    task_id, profile = args.words[0], next(iter(args.words[1:]), None)
    options = {**_spawn_options(args), "worker": args.worker, "revision": args.revision}
    after: list[Task] = []

    async def start(workers: Workers) -> list[Worker]:
        tasks = Tasks(workers.session, run.human, piped=not run.on_screen)
        worker = await tasks.run(task_id, profile, wait=args.wait, admit=False, **options)
        after.append(await tasks.get(task_id))
        return [worker]

    status = report(run, start)
    if args.wait and not status and not run.json and after[0].state == "review":
        accept = f"{PREFIX} task accept {task_id}"
        if after[0].branch:
            accept += " --merge"
        run.hint(f"{task_id} is in review. If the result will do: {accept}")
    return status


async def _schedule(run: Run, args: Namespace, tasks: Tasks) -> None:
    profile, *named = args.words
    ids = await tasks.run_ready(profile, named, **_spawn_options(args))
    run.done({"scheduled": ids}, task_cards.scheduled(ids, PREFIX))


async def _unschedule(run: Run, args: Namespace, tasks: Tasks) -> None:
    ids = await tasks.unschedule(*args.words)
    run.done({"unscheduled": ids}, task_cards.unscheduled(ids))


async def _wait(run: Run, args: Namespace, tasks: Tasks) -> int:
    if args.timeout is not None and args.timeout <= 0:
        raise CommsError("BAD_INPUT", "--timeout must be more than 0.", "Leave it out for none.")
    if run.human and not run.json:
        for task_id in args.words:
            run.hint(_outlook(await tasks.get(task_id)))
    found = await tasks.wait(*args.words, timeout=args.timeout)
    idle = cards.note("No task here is unfinished.", run.width)
    run.result({"needs": found}, task_cards.needs(found, run.width) or idle)
    return 0 if all(need.good for need in found) else 1


def _outlook(task: Task) -> str:
    """What the wait is for, if it is likely to last."""
    if task.state == "blocked":
        return f"{task.id} waits for {', '.join(task.blocked_by)} to be accepted."
    if task.state == "open" and not (task.scheduled or task.attempts):
        return f"Nobody has {task.id} yet. To start it: {PREFIX} task run {task.id} PROFILE"
    if task.state in ("running", "claimed") and task.assignee:
        return f"Waiting for {task.id}, which {task.assignee.name} has. Ctrl-C leaves it running."
    return ""


async def _diff(run: Run, args: Namespace, tasks: Tasks) -> None:
    task_id, options = args.words[0], []
    if args.stat:
        options.append(f"--stat={min(run.width, 200)}")
    elif not os.isatty(1):
        options.append("--binary")
    patch = await tasks.diff(task_id, *options, attempt=args.attempt)
    if run.json:
        run.emit({"id": task_id, "diff": patch.decode(errors="replace")})
    elif not patch:
        run.hint(f"{task_id} changes nothing.")
    elif os.isatty(1):
        from ..render import code

        run.out(list(code.diff(patch.decode(errors="replace"), run.width)))
    else:  # for a program to read, so exactly as Git wrote it
        sys.stdout.buffer.write(patch)
        sys.stdout.buffer.flush()


async def _merge(run: Run, args: Namespace, tasks: Tasks) -> None:
    task, merged = await tasks.merge(args.words[0], args.note or "", revision=args.revision)
    run.done({**task.dump(), "merged": merged}, task_cards.merged(task, merged))
