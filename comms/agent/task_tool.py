"""The agent tool `comms_task`. It is listed only with `team_tools = true`."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from comms.agent import wording
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.client.tasks import Tasks
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.task_records import Task

_LISTED = 200
_CONTENT = {"title", "text", "criteria", "depends_on"}
_MOVE = {"id", "revision", "text"}
# action: the fields that it takes, where they are not those of a plain move
_TAKES = {
    "list": {"text"},
    "show": {"id"},
    "diff": {"id"},
    "add": _CONTENT,
    "edit": {"id", "revision", *_CONTENT},
    "assign": {"to", *_MOVE},
    "verdict": {"verdict", *_MOVE},
    "accept": {"merge", *_MOVE},
    "run": {"id", "revision", "profile", "worktree"},
}


class _Task(Arguments):
    action: Literal[
        "list",
        "show",
        "add",
        "edit",
        "claim",
        "assign",
        "release",
        "comment",
        "run",
        "diff",
        "review",
        "verdict",
        "accept",
        "cancel",
    ]
    id: str = ""
    revision: int | None = Field(None, description="As last seen; edit needs it")
    title: str | None = None
    text: str | None = Field(None, description="Description, note or search")
    criteria: list[str] | None = None
    depends_on: list[str] | None = None
    to: str | None = None
    profile: str | None = None
    worktree: bool = False
    verdict: Literal["approve", "changes"] | None = None
    merge: bool = False


async def _run(box: ToolContext, args: _Task) -> ToolResult:
    _check(args)
    tasks = box.session.tasks
    if args.action == "list":
        lines = await _listing(tasks, args.text or "")
    elif args.action == "show":
        lines = _details(await tasks.get(args.id))
    elif args.action == "diff":
        patch = await tasks.diff(args.id, limit=box.budget)
        lines = [patch.decode(errors="replace") or "It changes nothing."]
    elif args.action == "run":
        lines = [await _start(tasks, args)]
    elif args.merge:
        task, merged = await tasks.merge(args.id, args.text or "", revision=args.revision)
        lines = [_line(task), f"{merged.into} has its change, at {merged.commit[:10]}."]
    else:
        lines = await _change(tasks, args)
    return _bounded(lines, box.budget)


def _check(args: _Task) -> None:
    takes = _TAKES.get(args.action, _MOVE)
    if extra := args.model_fields_set - takes - {"action"}:
        raise CommsError("BAD_INPUT", f"`{min(extra)}` does not go with {args.action}.")
    if "id" in takes and args.action != "run" and not args.id:
        raise CommsError("BAD_INPUT", f"{args.action} needs the task's `id`, such as t-12.")
    if args.action == "edit" and args.revision is None:
        raise CommsError("BAD_INPUT", "An edit needs the `revision` that you last saw.")
    if args.action == "run" and not args.profile:
        raise CommsError("BAD_INPUT", "run needs a `profile`; comms_worker's list shows them.")


async def _listing(tasks: Tasks, search: str) -> list[str]:
    found = await tasks.all(search=search, brief=True, limit=_LISTED + 1)
    lines = [_line(task) for task in found[:_LISTED]]
    if len(found) > _LISTED:
        lines.append("There are more: search with `text`.")
    return lines or ["No unfinished tasks."]


async def _start(tasks: Tasks, args: _Task) -> str:
    options: dict[str, Any] = {"worktree": True} if args.worktree else {}
    if not args.id:
        ids = await tasks.run_ready(args.profile or "", **options)
        return f"Scheduled {' '.join(ids)}: each starts when it is ready. Results come as mail."
    worker = await tasks.run(args.id, args.profile, revision=args.revision, **options)
    return f"{worker.id} is {worker.state} on {args.id}. Its result comes as mail."


async def _change(tasks: Tasks, args: _Task) -> list[str]:
    takes = _TAKES.get(args.action, _MOVE)
    fields = args.model_dump(include=takes - {"id", "text", "merge"})
    fields["description" if "title" in takes else "note"] = args.text
    task = await tasks.change(args.action, args.id, **fields)
    if args.action == "claim":
        return _details(task)
    if args.action == "accept" and task.branch:
        return [_line(task), "Its branch is not merged by this; accept with merge does that."]
    return [_line(task)]


def _line(task: Task) -> str:
    facts = [task.state, f"revision {task.revision}"]
    if task.assignee:
        facts.append(f"assignee {task.assignee.name}")
    if task.assignee_gone:
        facts.append("who is gone")
    if task.verdict:
        facts.append(f"verdict {task.verdict}")
    if task.scheduled:
        facts.append("scheduled")
    if task.blocked_by:
        facts.append(f"waits for {' '.join(task.blocked_by)}")
    title = "text withheld: its author is not a contact" if task.withheld else task.title
    return one_line(f"{task.id} ({', '.join(facts)}): {title}")


def _details(task: Task) -> list[str]:
    lines = [_line(task)]
    lines += [one_line(f"Criterion: {criterion}") for criterion in task.criteria]
    for attempt in task.attempts:
        kind = "Review" if attempt.review else "Attempt"
        stands = attempt.outcome or attempt.state
        lines.append(f"{kind}: {attempt.worker.id}/{attempt.generation}, {stands}")
    for change in task.history:
        if change.note:
            by = change.by.name if change.by else "a person"
            lines.append(one_line(f"Note on {change.action}, by {by}: {change.note}"))
    if task.description:
        lines.append(task.description)
    return lines


def _bounded(lines: Sequence[str], budget: int) -> ToolResult:
    whole = "\n".join(lines)
    text = wording.within(whole, budget - 100)
    if text != whole:
        text += f"\n[cut after {len(text)} characters; `comms task` in a shell has all]"
    return ToolResult(text)


TOOL = Tool(
    "comms_task",
    "The shared task board. run hands a task to a worker of `profile`; with no id, each task as it"
    " unblocks. review says it is ready; only accept completes it; `merge` merges its worktree.",
    _Task,
    _run,
)
