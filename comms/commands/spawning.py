"""What the commands that start a worker share: their options, and how they report."""

from __future__ import annotations

import os
from argparse import Namespace

from comms.commands.declaring import arg, flag
from comms.commands.files import read_schema
from comms.commands.front import Front
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.worker_records import EFFORTS, OUTCOMES, Worker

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
OPTIONS = (
    flag("--worktree", "give it a Git worktree and branch of its own"),
    CWD,
    EFFORT,
    arg("--model", metavar="NAME", help="a model that the profile allows, or inherit"),
    SCHEMA,
    flag("--wait-approval", "with no person here, wait for comms approve instead of failing"),
)


def options(args: Namespace) -> dict[str, Any]:
    """Those of `OPTIONS` that were given, as an order takes them."""
    given = {each.dest: getattr(args, each.dest) for each in OPTIONS}
    del given["wait_approval"]
    defaults = {each.dest: each.default for each in OPTIONS}
    return {name: value for name, value in given.items() if value is not defaults[name]}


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
        if started:
            await front.views.started(found, batch)
        else:
            await front.views.ended(found, batch)
        await front.shown(session, [w.reply.id for w in found if w.reply and w.claimed])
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


def unconfirmed(worker: Worker) -> str:
    if worker.state != "unconfirmed":
        return ""
    lease = " It keeps the write lease until then." if worker.plan and worker.plan.write else ""
    pids = ", ".join(map(str, worker.leftover))
    return f"These processes may still be {worker.id}'s: {pids}. Check them and end them.{lease}"
