"""The task board."""

import itertools
from typing import Annotated, Any, Literal

from pydantic import Field

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.task_records import FINISHED, ITEMS, STATES, TEXT_CHARS, Task

from ..core import Core
from ..server.connection import Call
from ..tasks import views as task_views
from ..tasks.rows import select
from .door import Count, Word, op
from .workers import Looking, viewer_of

_PAGE = 200
Text = Annotated[str, Field(max_length=TEXT_CHARS)]


class Listing(Looking):
    states: list[Word] = Field(default_factory=list)  # none: those that are not finished
    search: Text = ""
    everywhere: bool = False  # every scope, for a person
    page: Count | None = None


@op("tasks", Listing)
def tasks(core: Core, call: Call, said: Listing) -> dict[str, object]:
    if unknown := set(said.states) - set(STATES):
        cause = f"{min(unknown)!r} is not a state of a task."
        raise CommsError("BAD_INPUT", cause, f"Use one of: {', '.join(STATES)}.")
    viewer, states = viewer_of(core, call, said), said.states or set(STATES) - set(FINISHED)
    where = "id > ? AND scope = coalesce(?, scope)"
    where += f" AND state NOT IN {FINISHED}" * set(states).isdisjoint(FINISHED)
    scope = None if said.everywhere and call.human else call.connection.scope
    found = (
        (row.number, task)
        for row in select(core.store, f"{where} ORDER BY id", said.page or 0, scope)
        if (task := task_views.summary(core, viewer, row)).state in states
        and task_views.matches(task, row, said.search)
    )
    page = list(itertools.islice(found, _PAGE + 1))
    next_page = page[_PAGE - 1][0] if len(page) > _PAGE else None
    return {"tasks": [task for _, task in page[:_PAGE]], "next_page": next_page}


def _scope(call: Call) -> str | None:
    return None if call.human else call.connection.scope


class Named(Looking):
    task: Word


@op("task", Named)
def task(core: Core, call: Call, said: Named) -> Task:
    row = core.tasks.find(said.task, _scope(call))
    return task_views.whole(core, viewer_of(core, call, said), row)


class Changing(Looking):
    key: Word
    action: Literal["add", "edit", "claim", "release", "review", "accept", "cancel"]
    task: Word = ""
    revision: Count | None = None
    note: Text = ""
    title: str | None = None
    description: Text | None = None
    criteria: Annotated[list[str], Field(max_length=ITEMS)] | None = None
    depends_on: Annotated[list[Word], Field(max_length=ITEMS)] | None = None


@op("task_change", Changing)
def task_change(core: Core, call: Call, said: Changing) -> Task:
    if not (row := core.tasks.done_by(said.key)):
        content = _content(said)
        if said.action == "add":
            row = core.tasks.add(call, said.key, content)
        else:
            # A claim makes the caller's session the assignee, so stays within its scope.
            scope = call.connection.scope if said.action == "claim" else _scope(call)
            row = core.tasks.find(said.task, scope)
            core.tasks.check(call, row, said.action, said.revision)
            core.tasks.change(call, said.key, row, said.action, said.note, content)
    return task_views.whole(core, viewer_of(core, call, said), row)


def _content(said: Changing) -> dict[str, Any]:
    names = {"title", "description", "criteria", "depends_on"}
    content = said.model_dump(include=names, exclude_none=True)
    if said.action == "add" or said.title is not None:
        limits.check_label("title", said.title or "")
    for criterion in said.criteria or ():
        limits.check_label("criterion", criterion, limits.REF_CHARS)
    if content and said.action not in ("add", "edit"):
        cause = f"`{min(content)}` goes with add or edit, not with {said.action}."
        raise CommsError("BAD_INPUT", cause)
    if said.action == "edit" and not content:
        fix = "Give a title, a description, criteria or dependencies."
        raise CommsError("BAD_INPUT", "There is nothing to change.", fix)
    return content
