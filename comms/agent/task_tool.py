"""The agent tool `comms_task`. It is listed only with `team_tools = true`."""

from typing import Any, Literal

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from comms.agent import team_wording, waiting
from comms.agent.front import ToolFront
from comms.agent.phrasing import call
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.commands.reservations import reserve
from comms.commands.tasks import task as group
from comms.protocol import amounts
from comms.protocol.errors import CommsError
from comms.protocol.task_records import Task

# The actions that the command line calls something else. To a model, `review` means to have
# something reviewed.
_COMMANDS = group.actions | {
    "submit": group.actions["review"],
    "review": group.actions["run"],
    "reserve": reserve,
    "unreserve": reserve,
}
_FIELDS = {"task": "id", "description": "text", "note": "text", "words": "text", "why": "text"}
_CONTENT = {"title", "text", "criteria", "depends_on"}


class _Item(Arguments):
    title: str
    text: str | None = None
    criteria: list[str] | None = None
    depends_on: list[str] | None = Field(None, description="Item numbers, from 1")


class _Task(Arguments):
    action: Literal[
        "list",
        "show",
        "diff",
        "add",
        "edit",
        "comment",
        "run",
        "wait",
        "review",
        "verdict",
        "fix",
        "accept",
        "resume",
        "cancel",
        "claim",
        "assign",
        "submit",
        "release",
        "reserve",
        "unreserve",
    ]
    id: str | None = Field(None, description="t-1, or t-1 t-2")
    revision: int | None = Field(None, description="edit needs it")
    title: str | None = None
    text: str | None = None
    criteria: list[str] | None = None
    depends_on: list[str] | None = None
    batch: list[_Item] | None = None
    to: str | None = None
    profile: str | None = None
    worktree: bool = False
    check: list[str] | None = None
    reviewer: str | None = Field(None, description="A profile")
    into: str | None = Field(None, description="Branch")
    land: bool = Field(False, description="Merge what passes")
    max_tokens: str | None = None
    verdict: Literal["approve", "changes"] | None = None
    merge: bool = False
    paths: list[str] | None = None
    # For a model that knows the command line, or guesses.
    setup: SkipJsonSchema[list[str] | None] = None
    rounds: SkipJsonSchema[str | None] = None  # text, since the number 0 counts as not given
    max_cost: SkipJsonSchema[float | None] = None
    message: SkipJsonSchema[str | None] = None
    state: SkipJsonSchema[list[str] | None] = None
    all: SkipJsonSchema[bool] = False
    together: SkipJsonSchema[bool] = False
    wait: SkipJsonSchema[bool] = False
    timeout: SkipJsonSchema[float | None] = None


async def _run(box: ToolContext, args: _Task) -> ToolResult:
    ids = waiting.listed(args.id)
    seconds = args.timeout or waiting.SECONDS
    if args.action == "wait" and ids:
        return await waiting.first_of(box, ids, seconds)
    if args.action == "wait":
        return await waiting.whole_board(box, seconds)
    if args.action == "run" and args.title and not ids:
        return await _add_and_run(box, args)
    front = ToolFront(box, _FIELDS | ({"tasks": "id"} if args.action == "accept" else {}))
    for given in _calls(args, ids):
        await front.run(args.action, _COMMANDS[args.action], given)
    if isinstance(front.value, Task):
        return await _changed(box, front, args.action, front.value)
    if not front.found.launched:
        return front.result()
    worker = front.found.launched[0]
    if worker.plan and not worker.plan.write:
        ids = [worker.id]  # the task is in review already, so a wait for that would end at once
    if args.wait:
        return await waiting.first_of(box, ids, seconds)
    said = f"Its result comes as mail, or wait for it: {call('comms_ask', wait_for=ids)}"
    return ToolResult(f"{team_wording.worker(worker)}\n{said}")


async def _add_and_run(box: ToolContext, args: _Task) -> ToolResult:
    content = args.model_dump(include=_CONTENT, exclude_defaults=True)
    front = ToolFront(box, _FIELDS)
    await front.run("add", _COMMANDS["add"], content)
    assert isinstance(front.value, Task)
    rest = args.model_copy(update={"id": front.value.id, **dict.fromkeys(_CONTENT)})
    try:
        return await _run(box, rest)
    except CommsError as error:
        error.message = f"{front.value.id} was added, and has not started. {error.message}"
        raise


def _calls(args: _Task, ids: list[str]) -> list[dict[str, Any]]:
    given = _arguments(args, ids)
    if args.action in ("show", "diff") and ids:
        return [given | {"id": each} for each in ids]
    return [given]


def _arguments(args: _Task, ids: list[str]) -> dict[str, Any]:
    given = args.model_dump(exclude_defaults=True, exclude={"action", "wait", "timeout"})
    if args.action == "edit" and args.revision is None:
        raise CommsError("BAD_INPUT", "An edit needs the `revision` that you last saw.")
    if args.action == "review" and not args.profile:
        cause = "review has a worker review the task, so it needs a read-only `profile`."
        fix = "To say that your own work is ready, use action=submit; to judge, action=verdict."
        raise CommsError("BAD_INPUT", cause, fix)
    if args.action == "run" and len(ids) != 1:
        given.pop("id", None)
        given |= {"ready": True, "tasks": ids}
    if args.action == "accept":
        given["id"] = ids
    if args.action == "unreserve":
        given["release"] = True
    if args.max_tokens:
        given["max_tokens"] = amounts.tokens(args.max_tokens)
    if args.rounds and args.rounds.isdecimal():
        given["rounds"] = int(args.rounds)
    for item in given.get("batch", ()):
        if "text" in item:
            item["description"] = item.pop("text")
    return given


async def _changed(box: ToolContext, front: ToolFront, action: str, task: Task) -> ToolResult:
    if action == "claim":
        await front.found.task(task)
    elif action == "add":
        front.found.lines.append(f"To start it: {team_wording.how_to_run(task.id)}")
    elif action == "verdict" and task.need:
        front.found.lines.append(team_wording.need(task.need, box.word))
    return front.result()


TOOL = Tool(
    "comms_task",
    "The task board. run gives tasks (no id: all open) to `profile`, best with worktree;"
    " comms runs `check` and sends failures back. show has the evidence. review has `profile`"
    " review it; fix sends it back with text; accept with merge asks the user to land it. submit"
    " says your own task is ready. reserve warns others off `paths`.",
    _Task,
    _run,
)
