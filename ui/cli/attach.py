"""attach: a person takes a worker over, on its host's own screen."""

from __future__ import annotations

import asyncio
import signal
import subprocess

from comms.client.session import Session
from comms.client.workers import Workers
from comms.commands.declaring import Args, arg, command
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.worker_records import Worker

from ..render.text import folder
from .run import Invocation


@command(
    "comms attach t-1",
    arg("worker", metavar="WORKER", help="its ID or exact name, or its task's ID"),
)
def attach(run: Invocation, args: Args) -> int:
    """The worker is parked, and its host opens on the same conversation and worktree.
    What you leave there is the task's next attempt."""
    run.need_screen(
        "attach", Hint("To read what it did: {}", Do("workers", args.worker, transcript=True))
    )
    run.only_looks = True

    async def take_over(session: Session) -> tuple[Worker, int]:
        workers = Workers(session, human=True)
        worker = await workers.get(args.worker)
        async with workers.attach(worker) as (argv, cwd):
            run.hint(f"{worker.name} is parked. Opening its conversation in {folder(cwd)}.")
            status = await _on_this_terminal(argv, cwd)
        return worker, status

    worker, status = run.with_session(take_over)
    if status:
        run.hint(f"The host ended with status {status}.", "warn", "!")
    if worker.task:
        said = "Any change that you left is the next attempt of {}. To see how it stands: {}"
        run.done(worker, Hint(said, worker.task, Do("task wait", worker.task)))
    else:
        said = "{} is parked. To let it go on: {}"
        run.done(worker, Hint(said, worker.name, Do("followup", worker.id, "TEXT")))
    return 1 if status else 0


async def _on_this_terminal(argv: list[str], cwd: str) -> int:
    """Ctrl-C is the host's meanwhile. A handler, unlike SIG_IGN, is not passed on to it."""
    before = signal.signal(signal.SIGINT, lambda number, frame: None)
    try:
        return await asyncio.to_thread(subprocess.call, argv, cwd=cwd)
    except OSError as error:
        cause = f"{argv[0]} could not be started in {folder(cwd)}: {error.strerror}."
        raise CommsError("WORKER_STATE", cause, "Put it on your PATH, and attach again.") from None
    finally:
        signal.signal(signal.SIGINT, before)
