"""`comms_worker`, for agents. It is listed only with `team_tools = true`."""

import asyncio
import contextlib
import json
import os
from typing import Literal

from pydantic import Field

from comms.agent import wording
from comms.agent.tools import Arguments, Tool, Toolbox, ToolResult
from comms.plans import profiles, terms
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.worker_records import LIVE, Plan, Worker
from comms.system.config import ConfigFile

_LISTED = 30
# action: (what it needs, what else it takes)
_FIELDS = {
    "list": ((), ()),
    "spawn": (("profile", "text"), ("cwd", "effort", "result_schema", "wait")),
    "wait": (("id",), ("generation", "wait")),
    "steer": (("id", "generation", "text"), ()),
    "followup": (("id", "generation", "text"), ("result_schema", "wait")),
    "stop": (("id", "generation"), ()),
}


class _Worker(Arguments):
    action: Literal["list", "spawn", "wait", "steer", "followup", "stop"]
    profile: str | None = Field(None, description="To spawn; list shows them")
    text: str | None = Field(None, description="A whole assignment, or directions")
    id: str | None = None
    generation: int | None = Field(None, description="Its latest; needed to steer, followup, stop")
    wait: bool = Field(False, description="Wait up to 600 s for the result")
    cwd: str | None = None
    effort: Literal["quick", "standard", "deep"] | None = None
    result_schema: str | None = Field(None, description="JSON Schema")


async def _run(box: Toolbox, args: _Worker) -> ToolResult:
    _check(args)
    workers, name, text = box.session.workers, args.id or "", args.text or ""
    if args.action == "list":
        return ToolResult(await _listing(box))
    if args.action == "steer":
        receipt = await workers.steer(name, text, args.generation)
        return ToolResult(wording.receipt(receipt), receipt=receipt)
    try:
        schema = None if args.result_schema is None else json.loads(args.result_schema)
    except ValueError as error:
        raise CommsError("BAD_INPUT", f"`result_schema` is not JSON: {error}.") from None
    if args.action == "spawn":
        profile = args.profile or ""
        worker = await workers.spawn(profile, text, cwd=args.cwd, effort=args.effort, schema=schema)
    elif args.action == "followup":
        worker = await workers.followup(name, text, args.generation, schema=schema)
    elif args.action == "stop":
        worker = await workers.stop(name, args.generation, admit=False)
    else:
        worker = await workers.get(name, args.generation)
    if args.wait or args.action == "wait":
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(limits.TIMEOUT_MAX):
                worker = await workers.wait(worker, admit=False)
    return _outcome(worker, box.budget)


def _check(args: _Worker) -> None:
    needed, optional = _FIELDS[args.action]
    given = set(args.model_dump(exclude_defaults=True)) - {"action"}
    if missing := [name for name in needed if name not in given]:
        raise CommsError("BAD_INPUT", f"{args.action} needs `{'`, `'.join(missing)}`.")
    if stray := sorted(given - {*needed, *optional}):
        raise CommsError("BAD_INPUT", f"{args.action} does not take `{'`, `'.join(stray)}`.")


def _line(worker: Worker) -> str:
    state = f"{worker.outcome}, {worker.state}" if worker.outcome else worker.state
    line = f"{worker.name} (id {worker.id}, generation {worker.generation}): {state}."
    return one_line(f"{line} {worker.detail}".rstrip())


def _outcome(worker: Worker, budget: int) -> ToolResult:
    line = _line(worker)
    if worker.reply and worker.claimed:
        text = wording.incoming(worker.reply, budget - len(line.encode()) - 1)
        return ToolResult(f"{line}\n{text}", messages=[worker.reply])
    if worker.withheld:
        return ToolResult(f"{line} Its result is withheld ({worker.withheld}).")
    if worker.reply:
        return ToolResult(f"{line} Its result came as mail: comms_inspect id={worker.reply.id}")
    return ToolResult(f"{line} Its result comes as mail; do not poll.")


async def _listing(box: Toolbox) -> str:
    settings = ConfigFile(box.session.link.calls.home).strict()
    lines = [
        f"Profile {name}: {terms.authority(plan) if isinstance(plan, Plan) else plan.message}"
        for name, plan in profiles.survey(settings, os.getcwd()).items()
    ] or ["No profiles. The user adds them to comms' config.toml."]
    own = [worker for worker in await box.session.workers.all() if worker.parent == box.session.id]
    own.sort(key=lambda worker: worker.state in LIVE)
    lines += [f"{_line(worker)} {one_line(worker.subject[:60])}" for worker in own[-_LISTED:]]
    return "\n".join(lines + ["You have no workers."] * (not own))


TOOL = Tool(
    "comms_worker",
    "Start a worker, which knows nothing of this conversation, and control it. The user approves"
    " each spawn. Its result arrives once, as a reply. followup revives a finished one.",
    _Worker,
    _run,
)
