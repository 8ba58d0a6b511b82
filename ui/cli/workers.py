"""profiles, spawn, workers, steer, followup and stop."""

from __future__ import annotations

from argparse import Namespace

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import GetWorker, ListWorkers
from comms.protocol.worker_records import EFFORTS, Plan, Worker
from comms.system.home import CONFIG, Home

from ..render import worker_lines
from ..render.text import count, folder
from .command import arg, command, flag
from .run import Run
from .sending import read_text
from .worker_input import json_file, located, read_batch
from .worker_output import report, say_waiting, transcribe, workers_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session
    from comms.client.workers import Workers

_WORKER = arg("worker", metavar="WORKER", help="its ID or exact name")
_GENERATION = arg("--generation", type=int, metavar="N", help="fail if it has moved on from this")
_CWD = arg("--cwd", metavar="DIR", default=".", help="the worker's folder (default: this one)")
_EFFORT = arg("--effort", choices=EFFORTS, help="its time, and its model's thinking level")
_WAIT = flag("--wait", "wait for the result, instead of getting it as mail")
_SCHEMA = arg("--schema", metavar="FILE", help="a JSON Schema that the result must fit")
_TEXT = (
    arg("text", metavar="TEXT", nargs="?", help="the text, or - to read it from stdin"),
    arg("--file", metavar="PATH", help="read the text from a UTF-8 file"),
)


@command("comms profiles --effort quick", _CWD, _EFFORT)
def profiles(run: Run, args: Namespace) -> int:
    """It changes nothing, and starts no broker."""
    from comms.plans.profiles import survey
    from comms.system.config import ConfigFile

    home = Home()
    found = survey(ConfigFile(home).strict(), args.cwd, args.effort)
    listed, status = [], 0
    for name, plan in found.items():
        if isinstance(plan, Plan):
            listed.append({"name": name, **plan.dump()})
        else:
            listed.append({"name": name, "error": plan})
            status = max(status, plan.exit_status)
    run.result({"profiles": listed}, worker_lines.profiles(found, run.width))
    if not found and not run.json:
        cause = "No profiles yet. Each agent host on PATH brings three."
        run.hint(f"{cause} Add your own to {folder(home / CONFIG)}, such as:", "")
        run.err([[("key", "  [profiles.count]")], [("key", '  command = ["wc", "-w"]')]])
    return status


@command(
    'comms spawn claude-scout "Where are retries handled?" --wait\n'
    'comms spawn codex-writer "Fix the retry bug." --worktree\n'
    "comms spawn --batch jobs.jsonl",
    arg("profile", metavar="PROFILE", nargs="?", help="see comms profiles"),
    *_TEXT,
    _WAIT,
    _CWD,
    _SCHEMA,
    _EFFORT,
    arg("--name", help="default: the profile's, and the end of the worker's ID"),
    flag("--worktree", "give it a Git worktree and branch of its own, from HEAD"),
    arg("--model", metavar="NAME", help="a model that the profile allows, or inherit"),
    arg("--skill", metavar="NAME", action="append", help="a skill for it; may be repeated"),
    flag("--fork", "start it from a copy of this agent's conversation"),
    flag("--siblings", "let it message your other workers that have this too"),
    arg("--timeout", type=durations.parse, metavar="TIME", help="less than the profile gives"),
    arg("--tools", metavar="A,B", help="fewer tools than the profile gives"),
    flag("--read-only", "do not let it write, though the profile would"),
    arg("--batch", metavar="FILE", help="JSON objects with profile, text and these options"),
    flag("--wait-approval", "with no person here, wait for comms approve instead of failing"),
)
def spawn(run: Run, args: Namespace) -> int:
    """A card shows what would run. Piped, it prints just the ID, or with --wait the result."""
    shared = {
        "name": args.name,
        "effort": args.effort,
        "timeout": args.timeout,
        "write": False if args.read_only else None,
        "tools": None if args.tools is None else args.tools.replace(",", " ").split(),
        "schema": args.schema,
        "cwd": args.cwd,
        "worktree": args.worktree or None,
        "model": args.model,
        "skills": args.skill,
        "fork": args.fork or None,
        "siblings": args.siblings or None,
    }
    if (args.batch is None) == (args.profile is None):
        raise CommsError("USAGE", "Give a PROFILE and its TEXT, or else --batch FILE.")
    if args.batch is None:
        orders = [{"profile": args.profile, "text": read_text(args.text, args.file)}]
    else:
        orders = read_batch(args.batch)
    orders = [located({**shared, **order}) for order in orders]

    async def start(workers: Workers) -> list[Worker]:
        return await workers.spawn_many(
            orders,
            wait=args.wait,
            wait_approval=args.wait_approval,
            admit=False,
            on_start=lambda started: say_waiting(run, started),
        )

    return report(run, start, batch=args.batch is not None, waits=args.wait)


@command(
    "comms workers\ncomms workers w-5f3a9c01 --follow",
    arg("worker", metavar="WORKER", nargs="?", help="show this one, by ID or exact name"),
    arg("--generation", type=int, metavar="N", help="show that generation, not the latest"),
    flag("--wait", "wait for its result"),
    flag("--transcript", "print its transcript"),
    flag("--follow", "print its transcript as it grows, until Ctrl-C"),
    flag("--remove-merged", "remove the worktrees and branches whose work is all merged"),
)
def workers(run: Run, args: Namespace) -> int:
    """Only its parent and a person see what a worker wrote."""
    human, piped = run.human, not run.on_screen
    if args.remove_merged:
        return _remove_merged(run, args)
    if args.worker is None:
        if args.wait or args.transcript or args.follow or args.generation:
            raise CommsError("USAGE", "Say which worker.", "Run comms workers to see them.")
        listed = run.connect().request(ListWorkers(human=human, piped=piped))
        tree = worker_lines.tree(listed.workers, run.width)
        run.result(listed, [line for _, line in tree] or worker_lines.nobody(run.width))
        return 0
    if args.wait:

        async def wait(workers: Workers) -> list[Worker]:
            return [await workers.wait(args.worker, args.generation, admit=False)]

        return report(run, wait)
    request = GetWorker(worker=args.worker, generation=args.generation, human=human, piped=piped)
    worker = run.connect().request(request)
    if args.transcript or args.follow:
        return transcribe(run, worker, args.follow)
    lines = worker_lines.details(worker, run.width) + worker_lines.result(worker, run.width)
    run.result(worker, lines)
    return 0


def _remove_merged(run: Run, args: Namespace) -> int:
    from comms.system import worktrees

    client, human, piped = run.connect(), run.human, not run.on_screen
    if args.worker is None:
        found = client.request(ListWorkers(human=human, piped=piped)).workers
    else:
        found = [client.request(GetWorker(worker=args.worker, human=human, piped=piped))]
    in_use = {worker.parent for worker in found if worker.state != "parked"}
    removed, kept = [], []
    # The deepest first, since a child's is made from its parent's.
    for worker in sorted(found, key=lambda each: -each.depth):
        if not worker.worktree or not worktrees.remains(worker.worktree):
            continue
        idle = worker.state == "parked" and worker.id not in in_use
        if idle and worktrees.remove_if_merged(worker.worktree):
            removed.append(worker.worktree)
        else:
            kept.append(worker.worktree)
            in_use.add(worker.parent)
            why = "it has work that is not merged, or a submodule" if idle else "it is in use"
            run.hint(f"Kept {worker_lines.worktree(worker)}: {why}.")
    run.done({"removed": removed, "kept": kept}, f"Removed {count(len(removed), 'worktree')}.")
    return 0


@command('comms steer w-5f3a9c01 "Skip the tests."', _WORKER, *_TEXT, _GENERATION)
def steer(run: Run, args: Namespace) -> None:
    """A host reads them between tool calls."""
    text = read_text(args.text, args.file)

    async def send(session: Session) -> None:
        worker = await workers_of(run, session).get(args.worker, args.generation)
        receipt = await workers_of(run, session).steer(worker, text)
        run.done(receipt, worker_lines.steered(worker))

    run.with_session(send)


@command(
    'comms followup w-5f3a9c01 "Now fix the first one." --wait',
    _WORKER,
    *_TEXT,
    _WAIT,
    _SCHEMA,
    _GENERATION,
)
def followup(run: Run, args: Namespace) -> int:
    """It runs as a new generation, and a host keeps its conversation."""
    text, schema = read_text(args.text, args.file), args.schema and json_file(args.schema)

    async def revive(workers: Workers) -> list[Worker]:
        revived = await workers.followup(
            args.worker, text, args.generation, schema=schema, wait=args.wait, admit=False
        )
        return [revived]

    return report(run, revive, waits=args.wait)


@command("comms stop w-5f3a9c01", _WORKER, _GENERATION)
def stop(run: Run, args: Namespace) -> int:
    """It returns once their processes are gone."""

    async def end(session: Session) -> int:
        worker = await workers_of(run, session).stop(args.worker, args.generation)
        run.result(worker, worker_lines.headline(worker, run.width))
        if not worker.outcome:  # on a full disk, it cannot be recorded yet
            run.hint(worker.detail, "warn", "!")
        family = {worker.id: worker}
        for other in sorted(await workers_of(run, session).all(), key=lambda each: each.depth):
            if other.parent in family:
                family[other.id] = other
        doubts = [said for each in family.values() if (said := worker_lines.unconfirmed(each))]
        for said in doubts:
            run.hint(said, "bad", "!")
        return 1 if doubts else 0

    return run.with_session(end)
