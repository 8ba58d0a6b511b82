"""`comms_worker`, for agents. It is listed only with `team_tools = true`."""

import json
from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from comms.agent import team_wording, waiting
from comms.agent.front import ToolFront
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.commands import workers as commands
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.worker_records import LIVE

_LISTED = 30
_COMMANDS = {
    "list": commands.profiles,
    "spawn": commands.spawn,
    "steer": commands.steer,
    "followup": commands.followup,
    "stop": commands.stop,
}
_FIELDS = {"worker": "id", "schema": "result_schema"}


class _Item(Arguments):
    profile: str | None = None
    text: str


class _Worker(Arguments):
    action: Literal["list", "spawn", "wait", "steer", "followup", "stop"]
    profile: str | None = None
    text: str | None = None
    batch: list[_Item] = Field(default_factory=list)
    id: str | None = Field(None, description="wait: several, or none for all")
    wait: bool = False
    together: bool = False
    worktree: bool = False
    cwd: str | None = None
    effort: Literal["quick", "standard", "deep"] | None = None
    model: str | None = Field(None, description="Or inherit")
    skills: list[str] = Field(default_factory=list)
    fork: bool = False
    siblings: bool = False
    result_schema: str | None = None
    # For a model that guesses them.
    generation: SkipJsonSchema[int | None] = None
    timeout: SkipJsonSchema[float | None] = None
    name: SkipJsonSchema[str | None] = None
    max_tokens: SkipJsonSchema[int | None] = None


async def _run(box: ToolContext, args: _Worker) -> ToolResult:
    given = args.model_dump(exclude_defaults=True, exclude={"action", "wait"})
    if args.action == "wait":
        return await _wait(box, args, given)
    if args.result_schema:
        given["result_schema"] = _schema(args.result_schema)
    if args.batch:
        given["batch"] = [_order(item, args.profile) for item in args.batch]
        given.pop("profile", None)
    front = ToolFront(box, _FIELDS)
    await front.run(args.action, _COMMANDS[args.action], given)
    if args.action == "list":
        front.found.lines += await _own(box)
    if not front.found.launched:
        return front.result()
    if args.wait:
        return await waiting.all_of(box, front.found.launched)
    return await waiting.outcomes(box, front.found.launched)


async def _wait(box: ToolContext, args: _Worker, given: dict[str, Any]) -> ToolResult:
    if stray := given.keys() - {"id", "timeout", "generation"}:
        raise CommsError("BAD_INPUT", f"`{min(stray)}` does not go with wait.")
    if args.id and args.generation:
        return await waiting.all_of(box, [await box.session.workers.get(args.id, args.generation)])
    ids = waiting.listed(args.id)
    if not ids:
        ids = [each.id for each in await box.session.workers.own() if each.state in LIVE]
    if not ids:
        return ToolResult("None of your workers is at work. comms_inspect shows what you have.")
    return await waiting.first_of(box, ids, args.timeout or waiting.SECONDS)


def _order(item: _Item, profile: str | None) -> dict[str, Any]:
    return {"profile": item.profile or profile, "text": item.text}


def _schema(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CommsError("BAD_INPUT", f"`result_schema` is not JSON: {error}.") from None


async def _own(box: ToolContext) -> list[str]:
    own = await box.session.workers.own()
    own.sort(key=lambda worker: worker.state in LIVE)
    lines = [f"{team_wording.worker(w)} {one_line(w.subject[:60])}" for w in own[-_LISTED:]]
    return lines or ["You have no workers."]


TOOL = Tool(
    "comms_worker",
    "Start another vendor's agent, or one that outlives your turn; else use your own"
    " subagents. The user approves each spawn. list shows profiles. A worker knows only text, or"
    " with fork this chat. Its result wakes you, minutes later; a batch's at once with together."
    " For changes to merge use comms_task.",
    _Worker,
    _run,
)
