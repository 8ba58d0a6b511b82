"""profiles, spawn, workers, steer, followup and stop."""

from __future__ import annotations

import os

from comms.commands import spawning
from comms.commands.declaring import Args, arg, command, flag
from comms.commands.files import read_batch, read_schema, read_text
from comms.commands.front import Front
from comms.commands.spawning import report, workers_of
from comms.protocol import durations
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.workers import GetWorker, ListWorkers
from comms.protocol.worker_records import Plan, Worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session
    from comms.client.workers import Workers

_WORKER = arg("worker", metavar="WORKER", help="its ID or exact name, or its task's ID")
_GENERATION = arg("--generation", type=int, metavar="N", help="fail if it has moved on from this")
_TEXT = (
    arg("text", metavar="TEXT", stdin=True, rest="message", help="the text, or - for stdin"),
    arg("--file", metavar="PATH", fills="text", read=read_text, help="read the text from a file"),
)


@command("comms profiles --effort quick", spawning.CWD, spawning.EFFORT)
async def profiles(front: Front, args: Args) -> int:
    """It changes nothing, and starts no broker."""
    from comms.plans import versions
    from comms.plans.profiles import survey
    from comms.system.config import ConfigFile

    found = survey(
        ConfigFile(front.calls.home).strict(),
        str(spawning.folder(front, args.cwd or os.curdir)),
        args.effort,
    )
    versions.add_warnings([plan for plan in found.values() if isinstance(plan, Plan)])
    await front.views.profiles(found)
    return max(
        (each.exit_status for each in found.values() if not isinstance(each, Plan)), default=0
    )


@command(
    'comms spawn claude-scout "Where are retries handled?" --wait\n'
    'comms spawn codex-writer "Fix the retry bug." --worktree\n'
    "comms spawn --batch jobs.jsonl",
    arg("profile", metavar="PROFILE", without="batch", help="what to run: see comms profiles"),
    arg(
        "text",
        metavar="TEXT",
        without="batch",
        stdin=True,
        rest="message",
        help="the assignment, or - for stdin",
    ),
    arg(
        "--file",
        metavar="PATH",
        fills="text",
        read=read_text,
        without="batch",
        help="read the text from a file",
    ),
    spawning.WAIT,
    *spawning.OPTIONS,
    *spawning.TERMS,
    spawning.WAIT_APPROVAL,
    arg("--name", help="default: the profile's, and the end of the worker's ID"),
    arg("--skill", dest="skills", metavar="NAME", action="append", help="a skill for it"),
    flag("--fork", "start it from a copy of this agent's conversation"),
    flag("--siblings", "let it message your other workers that have this too"),
    arg("--timeout", type=durations.parse, metavar="TIME", help="less than the profile gives"),
    arg("--tools", metavar="A,B", help="fewer tools than the profile gives"),
    flag("--read-only", "do not let it write, though the profile would"),
    arg("--batch", metavar="FILE", read=read_batch, help="JSON objects: profile, text, options"),
)
async def spawn(front: Front, args: Args) -> int:
    """A card shows what would run. Piped, it prints just the ID, or with --wait the result."""
    shared = spawning.options(args) | {
        "name": args.name,
        "timeout": args.timeout,
        "write": False if args.read_only else None,
        "tools": None if args.tools is None else args.tools.replace(",", " ").split(),
        "skills": args.skills,
        "fork": args.fork or None,
        "siblings": args.siblings or None,
    }
    orders = [{"profile": args.profile, "text": args.text}] if args.batch is None else args.batch
    orders = [shared | order for order in orders]
    for order in orders:
        order["cwd"] = spawning.folder(front, order.get("cwd") or os.curdir)
        if isinstance(order.get("schema"), str):  # an item of a batch names its own
            order["schema"] = read_schema(order["schema"])

    async def start(workers: Workers) -> list[Worker]:
        return await workers.spawn_many(
            orders,
            wait=args.wait,
            wait_approval=args.wait_approval,
            admit=False,
            on_start=lambda started: spawning.say_waiting(front, started),
        )

    return await report(front, start, batch=args.batch is not None, waits=args.wait)


@command(
    "comms workers\ncomms workers w-5f3a9c01 --follow",
    arg("worker", metavar="WORKER", nargs="?", rest="name", help="show this one, or this task's"),
    arg(
        "--generation", type=int, metavar="N", needs="worker", help="show that one, not the latest"
    ),
    flag("--wait", "wait for its result", needs="worker", without="transcript follow"),
    flag("--transcript", "print its transcript", needs="worker", shell=True),
    flag("--follow", "print its transcript as it grows", needs="worker", shell=True),
    flag(
        "--remove-merged",
        "remove the worktrees and branches whose work is all merged",
        without="generation wait transcript follow discard",
    ),
    flag(
        "--discard",
        "remove its worktree and branch after a card, merged or not",
        needs="worker",
        without="generation wait transcript follow",
    ),
)
async def workers(front: Front, args: Args) -> int:
    """Only its parent and a person see what a worker wrote."""

    async def wait(workers: Workers) -> list[Worker]:
        return [await workers.wait(args.worker, args.generation, admit=False)]

    if args.wait:
        return await report(front, wait)
    if not args.discard:  # its card belongs to a session
        front.only_looks()
    if args.remove_merged or args.discard:
        await front.with_session(lambda session: _remove(front, session, args), args.discard)
        return 0
    if args.worker is None:
        listing = ListWorkers(human=front.human, piped=front.piped)
        found = (await front.request(listing)).workers
    else:
        one = GetWorker(
            worker=args.worker, generation=args.generation, human=front.human, piped=front.piped
        )
        found = [await front.request(one)]
    if args.worker is None:
        await front.views.workers(found)
    elif args.transcript or args.follow:
        await front.views.transcript(found[0], args.follow)
    else:
        await front.views.worker(found[0])
    return 0


async def _remove(front: Front, session: Session, args: Args) -> None:
    if args.discard:
        removals = [await workers_of(front, session).discard(args.worker)]
    else:
        removals = await workers_of(front, session).remove_merged(args.worker)
    for removal in removals:
        await spawning.tell_of(front, removal)
    removed = [each.worktree for each in removals if each.removed]
    kept = [each.worktree for each in removals if not each.removed]
    said = f"Removed {len(removed)} worktree{'' if len(removed) == 1 else 's'}."
    await front.done({"removed": removed, "kept": kept, "removals": removals}, said)
    if kept:
        discard = Do("workers", "WORKER", discard=True)
        await front.hint(Hint("To throw away work that is not merged: {}", discard))


@command('comms steer w-5f3a9c01 "Skip the tests."', _WORKER, *_TEXT, _GENERATION)
async def steer(front: Front, args: Args) -> None:
    """A host reads them between tool calls."""

    async def send(session: Session) -> None:
        worker = await workers_of(front, session).get(args.worker, args.generation)
        receipt = await workers_of(front, session).steer(worker, args.text)
        when = "It reads them between tool calls."
        if worker.plan and not worker.plan.host:
            when = f"A command gets them only if it runs {Do('inbox')}."
        await front.done(receipt, f"Directions stored for {worker.name}. {when}")

    await front.with_session(send)


@command(
    'comms followup w-5f3a9c01 "Now fix the first one." --wait',
    _WORKER,
    *_TEXT,
    spawning.WAIT,
    spawning.SCHEMA,
    _GENERATION,
)
async def followup(front: Front, args: Args) -> int:
    """It runs as a new generation, and a host keeps its conversation."""

    async def revive(workers: Workers) -> list[Worker]:
        revived = await workers.followup(
            args.worker, args.text, args.generation, schema=args.schema, wait=args.wait, admit=False
        )
        return [revived]

    return await report(front, revive, waits=args.wait)


@command("comms stop w-5f3a9c01", _WORKER, _GENERATION)
async def stop(front: Front, args: Args) -> int:
    """It returns once their processes are gone."""

    async def end(session: Session) -> int:
        worker = await workers_of(front, session).stop(args.worker, args.generation)
        await front.views.stopped(worker)
        if not worker.outcome:  # on a full disk, it cannot be recorded yet
            await front.hint(worker.detail, warn=True)
        family = {worker.id: worker}
        for other in sorted(await workers_of(front, session).all(), key=lambda each: each.depth):
            if other.parent in family:
                family[other.id] = other
        doubts = [doubt for each in family.values() if (doubt := spawning.unconfirmed(each))]
        for doubt in doubts:
            await front.hint(doubt, warn=True)
        return 1 if doubts else 0

    return await front.with_session(end)
