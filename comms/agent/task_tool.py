"""The agent tool `comms_task`."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from comms.agent import wording
from comms.agent.tools import Arguments, Tool, Toolbox, ToolResult
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.task_records import Task

_CONTENT = {"title", "text", "criteria", "depends_on"}
_TAKES = {
    "list": {"text"},
    "show": {"id"},
    "add": _CONTENT,
    "edit": {"id", "revision", *_CONTENT},
    "run": {"id", "revision", "profile"},
}


class _Task(Arguments):
    action: Literal[
        "list", "show", "add", "edit", "claim", "release", "run", "review", "accept", "cancel"
    ]
    id: str = Field("", description="Task")
    revision: int | None = Field(None, description="As last seen; edit needs it")
    title: str | None = Field(None, description="One line")
    text: str | None = Field(None, description="Description; else a note, or list's search")
    criteria: list[str] | None = Field(None, description="For acceptance")
    depends_on: list[str] | None = Field(None, description="Task IDs")
    profile: str | None = Field(None, description="Worker for run")


def _line(task: Task) -> str:
    facts = [task.state, f"revision {task.revision}"]
    facts += [f"assignee {task.assignee.name}"] if task.assignee else []
    facts += [f"waits for {' '.join(task.blocked_by)}"] if task.blocked_by else []
    title = "text withheld: its author is not a contact" if task.withheld else task.title
    return one_line(f"{task.id} ({', '.join(facts)}): {title}")


def _details(task: Task) -> list[str]:
    return [
        _line(task),
        *(one_line(f"Criterion: {criterion}") for criterion in task.criteria),
        *(f"Attempt: {a.worker.id}/{a.generation}, {a.outcome or a.state}" for a in task.attempts),
        *(
            one_line(f"Note on {change.action}: {change.note}")
            for change in task.history
            if change.note
        ),
        *filter(None, [task.description]),
    ]


def _bounded(lines: Sequence[str], budget: int) -> ToolResult:
    whole = "\n".join(lines)
    text = wording.within(whole, budget - 100)
    more = f"\n[cut at {len(text)} of {len(whole)} characters; `comms task` in a shell has all]"
    return ToolResult(text + more * (text != whole))


async def _run(box: Toolbox, args: _Task) -> ToolResult:
    tasks, takes = box.session.tasks, _TAKES.get(args.action, {"id", "revision", "text"})
    if extra := args.model_fields_set - takes - {"action"}:
        raise CommsError("BAD_INPUT", f"`{min(extra)}` does not go with {args.action}.")
    if args.action == "edit" and args.revision is None:
        raise CommsError("BAD_INPUT", "An edit needs the `revision` that you last saw.")
    if args.action == "list":
        found = await tasks.all(search=args.text or "")
        return _bounded([_line(task) for task in found] or ["No unfinished tasks."], box.budget)
    if args.action == "show":
        return _bounded(_details(await tasks.get(args.id)), box.budget)
    if args.action == "run":
        worker = await tasks.run(args.id, args.profile, revision=args.revision)
        return ToolResult(f"{worker.id} is {worker.state} on {args.id}. Its result comes as mail.")
    fields = args.model_dump(include=takes - {"id", "text"})
    fields["description" if "title" in takes else "note"] = args.text
    task = await tasks.change(args.action, args.id, **fields)
    return _bounded(_details(task) if args.action == "claim" else [_line(task)], box.budget)


TOOL = Tool(
    "comms_task",
    "The shared task board. run hands a task to a worker; review says that it is ready;"
    " only accept completes it.",
    _Task,
    _run,
)
