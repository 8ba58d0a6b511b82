"""`comms_worker`, for agents. It is listed only with `team_tools = true`."""

import asyncio
import contextlib
import json
import os
from typing import Any, Literal

from pydantic import Field

from comms.agent import wording
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.plans import profiles, terms
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.worker_records import LIVE, Plan, Worker
from comms.system.config import ConfigFile

WAIT_SECONDS = 600
_LISTED = 30
_LEAST_BYTES = 600  # of a result, to be worth showing beside others
_SHARED = {"profile", "cwd", "effort", "model", "skills", "worktree", "fork", "siblings"}
# action: (what it needs, what else it takes)
_FIELDS: dict[str, tuple[tuple[str, ...], set[str]]] = {
    "list": ((), set()),
    "spawn": ((), {*_SHARED, "text", "batch", "result_schema", "wait"}),
    "wait": (("id",), {"generation", "wait"}),
    "steer": (("id", "generation", "text"), set()),
    "followup": (("id", "generation", "text"), {"result_schema", "wait"}),
    "stop": (("id", "generation"), set()),
}


class _Item(Arguments):
    profile: str | None = None
    text: str


class _Worker(Arguments):
    action: Literal["list", "spawn", "wait", "steer", "followup", "stop"]
    profile: str | None = None
    text: str | None = None
    batch: list[_Item] = Field(default_factory=list)
    id: str | None = None
    generation: int | None = None
    wait: bool = False
    cwd: str | None = None
    effort: Literal["quick", "standard", "deep"] | None = None
    model: str | None = Field(None, description="Or inherit")
    skills: list[str] = Field(default_factory=list)
    worktree: bool = False
    fork: bool = False
    siblings: bool = Field(False, description="They may talk")
    result_schema: str | None = None


async def _run(box: ToolContext, args: _Worker) -> ToolResult:
    _check(args)
    if args.action == "list":
        return ToolResult(await _listing(box))
    if args.action == "steer":
        receipt = await box.session.workers.steer(args.id or "", args.text or "", args.generation)
        return ToolResult(wording.receipt(receipt), receipt=receipt)
    return await _outcomes(box, await _act(box, args))


def _check(args: _Worker) -> None:
    needed, optional = _FIELDS[args.action]
    given = set(args.model_dump(exclude_defaults=True)) - {"action"}
    if missing := [name for name in needed if name not in given]:
        raise CommsError("BAD_INPUT", f"{args.action} needs `{'`, `'.join(missing)}`.")
    if stray := sorted(given - {*needed, *optional}):
        raise CommsError("BAD_INPUT", f"{args.action} does not take `{'`, `'.join(stray)}`.")


async def _act(box: ToolContext, args: _Worker) -> list[Worker]:
    workers, name = box.session.workers, args.id or ""
    if args.action == "stop":
        return [await workers.stop(name, args.generation, admit=False)]
    if args.action == "spawn":
        found = await workers.spawn_many(_orders(args))
    elif args.action == "followup":
        text = args.text or ""
        found = [await workers.followup(name, text, args.generation, schema=_schema(args))]
    else:
        found = [await workers.get(name, args.generation)]
    if args.wait or args.action == "wait":
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                return await workers.wait_all(found, admit=False)
    return found


def _orders(args: _Worker) -> list[dict[str, Any]]:
    if bool(args.text) == bool(args.batch):
        raise CommsError("BAD_INPUT", "spawn needs `text`, or else `batch`.")
    shared = args.model_dump(include=_SHARED, exclude_defaults=True) | {"schema": _schema(args)}
    items = args.batch or [_Item(text=args.text or "")]
    orders = [shared | item.model_dump(exclude_none=True) for item in items]
    if not all("profile" in order for order in orders):
        raise CommsError("BAD_INPUT", "spawn needs `profile`.", "The action list shows them.")
    return orders


def _schema(args: _Worker) -> Any:
    try:
        return json.loads(args.result_schema or "null")
    except (ValueError, RecursionError) as error:
        raise CommsError("BAD_INPUT", f"`result_schema` is not JSON: {error}.") from None


def _line(worker: Worker) -> str:
    state = f"{worker.outcome}, {worker.state}" if worker.outcome else worker.state
    line = f"{worker.name} (id {worker.id}, generation {worker.generation}): {state}."
    if worker.worktree:
        line += f" Branch {worker.worktree.branch}."
    return one_line(f"{line} {worker.detail}".rstrip())


async def _outcomes(box: ToolContext, workers: list[Worker]) -> ToolResult:
    """Each result gets a share of the budget. Those that get none are left to come as mail."""
    lines = [_line(worker) for worker in workers]
    room = box.budget - sum(len(line.encode()) + 50 for line in lines)
    claimed = [worker.reply for worker in workers if worker.reply and worker.claimed]
    shown = claimed[: max(1, room // _LEAST_BYTES)]
    if left := claimed[len(shown) :]:
        await box.session.release((reply.id for reply in left), unseen=True)
    parts = []
    for worker, line in zip(workers, lines, strict=True):
        if worker.reply and worker.reply in shown:
            share = max(_LEAST_BYTES, room // len(shown))
            parts.append(f"{line}\n{wording.incoming(worker.reply, share)}")
        elif worker.withheld:
            parts.append(f"{line} Its result is withheld ({worker.withheld}).")
        elif worker.reply and not worker.claimed:
            parts.append(f"{line} Its result came as mail: comms_inspect id={worker.reply.id}")
        else:
            parts.append(f"{line} Its result comes as mail; do not poll.")
    return ToolResult("\n".join(parts), messages=shown)


async def _listing(box: ToolContext) -> str:
    settings = ConfigFile(box.session.link.calls.home).strict()
    lines = []
    for name, plan in profiles.survey(settings, os.curdir).items():
        said = terms.authority(plan, as_profile=True) if isinstance(plan, Plan) else plan.message
        lines.append(f"Profile {name}: {said}")
    if not lines:
        lines.append("No profiles. The user adds them to comms' config.toml.")
    own = [worker for worker in await box.session.workers.all() if worker.parent == box.session.id]
    own.sort(key=lambda worker: worker.state in LIVE)
    lines += [f"{_line(worker)} {one_line(worker.subject[:60])}" for worker in own[-_LISTED:]]
    if not own:
        lines.append("You have no workers.")
    return "\n".join(lines)


TOOL = Tool(
    "comms_worker",
    "Delegate; the user approves each spawn. list shows profiles. A worker knows only text, or"
    " with fork this conversation. Give parallel writers worktree. Its result comes once, as"
    " mail or by wait. Controls need id and generation.",
    _Worker,
    _run,
)
