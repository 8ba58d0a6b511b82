"""What the commands that start a worker share: their options, and how they report."""

from __future__ import annotations

import os

from comms.commands.declaring import Args, arg, flag
from comms.commands.files import read_schema
from comms.commands.front import Front
from comms.protocol import amounts
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.worker_records import EFFORTS, OUTCOMES, Removal, Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

    from comms.client.session import Session
    from comms.client.workers import Workers

CWD = arg("--cwd", metavar="DIR", help="the worker's folder (default: this one)")
EFFORT = arg(
    "--effort",
    choices=EFFORTS,
    metavar="LEVEL",
    help=f"its time and thinking: {', '.join(EFFORTS)}",
)
SCHEMA = arg("--schema", metavar="FILE", read=read_schema, help="a JSON Schema for the result")
WAIT = flag("--wait", "wait for the result, instead of getting it as mail")
WAIT_APPROVAL = flag(
    "--wait-approval", "with no person here, wait for comms approve instead of failing"
)
# Each of these is a key of an order, under the same name.
OPTIONS = (
    flag("--worktree", "give it a Git worktree and branch of its own"),
    arg("--setup", action="append", metavar="CMD", help="a shell line to prepare a new worktree"),
    arg("--max-tokens", type=amounts.tokens, metavar="N", help="for all that it starts: 500k, 2M"),
    arg("--max-cost", type=float, metavar="N", help="the same, in US dollars"),
    CWD,
    EFFORT,
    arg("--model", metavar="NAME", help="a model that the profile allows, or inherit"),
    SCHEMA,
    flag("--together", "of several, only the last result wakes you"),
)
TERMS = (
    arg("--check", action="append", metavar="CMD", help="a shell line that its work must pass"),
    arg("--into", metavar="BRANCH", complete="text", help="start from it, and land on it"),
    arg("--reviewer", metavar="PROFILE", help="have it read each attempt that passed"),
    arg(
        "--rounds",
        type=int,
        metavar="N",
        help="how often an attempt goes back by itself (default: 2)",
    ),
    flag("--land", "land what passed and was approved, with nobody there"),
)


def options(args: Args) -> dict[str, Any]:
    """Those that were given, as an order takes them."""
    values = {each.dest: (getattr(args, each.dest), each.default) for each in (*OPTIONS, *TERMS)}
    return {name: value for name, (value, default) in values.items() if value is not default}


def folder(front: Front, typed: object) -> object:
    """A path starts from the command's folder, which need not be its session's."""
    if not isinstance(typed, str):
        return typed  # the order's own check says what is wrong with it
    path = os.path.expanduser(typed) if typed.isprintable() else typed
    if os.path.isabs(path):
        return path
    return os.path.join(front.cwd, path)


def workers_of(front: Front, session: Session) -> Workers:
    if not front.human:
        return session.workers  # on which a host's adapter has noted the agent's model
    from comms.client.workers import Workers

    return Workers(session, front.human, front.piped)


def say_waiting(front: Front, started: list[Worker]) -> None:
    ids = ", ".join(worker.id for worker in started)
    front.progress(
        Hint("Waiting for {}. Ctrl-C leaves it running; {} shows it live.", ids, Do("hub"))
    )


async def report(
    front: Front,
    work: Callable[[Workers], Awaitable[list[Worker]]],
    batch: bool = False,
    waits: bool = True,
) -> int:
    """Show the workers that `work` gives, and only then admit their results."""

    async def show(session: Session) -> int:
        found = await work(workers_of(front, session))
        # Without a wait, how quickly a worker ends must not change what the command does.
        if waits:
            started = not all(worker.outcome for worker in found)
        else:
            started = all(worker.outcome != "lost" for worker in found)
        if asking := [worker for worker in found if worker.question]:
            await front.views.questions(asking, found if batch else found[0])
        elif started:
            await front.views.started(found, batch)
        else:
            await front.views.ended(found, batch)
        await front.shown(session, [each.taken.id for each in asking or found if each.taken])
        if asking:
            return 1
        if started:
            return 0
        return next(filter(None, map(_exit_status, found)), 0)

    goes_on = "Any worker that started goes on: {} lists it, {} ends it."
    front.if_interrupted = Hint(goes_on, Do("workers"), Do("stop", "WORKER"))
    return await front.with_session(show, cards=True)


def _exit_status(worker: Worker) -> int:
    if worker.withheld:
        return CommsError("HELD", "").exit_status
    return OUTCOMES.get(worker.outcome or "", 1)


async def tell_of(front: Front, removal: Removal) -> None:
    """All that a person has to know of a worktree that was to go."""
    if not removal.removed:
        await front.hint(f"Kept {removal.worktree.path}: {removal.reason}")
    elif removal.kept:
        files = ", ".join(removal.files)
        await front.hint(
            f"Ignored files that it made are now in {removal.kept}: {files}", warn=True
        )


def unconfirmed(worker: Worker) -> str:
    if worker.state != "unconfirmed":
        return ""
    lease = " It keeps the write lease until then." if worker.plan and worker.plan.write else ""
    pids = ", ".join(map(str, worker.leftover))
    return f"These processes may still be {worker.id}'s: {pids}. Check them and end them.{lease}"
