"""Spawning. Its rules are imported on first use: most brokers never start a worker."""

import os
import time
from typing import Annotated, Literal

from pydantic import Field

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft
from comms.protocol.worker_records import BATCH, Plan, numbered

from ..core import Core
from ..inspect.views import MESSAGE_ID
from ..mail.messages import find_stub
from ..server.connection import Call
from ..workers.runs import Run
from .door import Arguments, Count, Word, op
from .mail import first_line
from .sessions import check_name

Done = dict[str, object]
MessageId = Annotated[str, Field(pattern=f"^{MESSAGE_ID}$")]


class Order(Arguments):
    """One worker of a spawn. The client makes both IDs, so that the call is safe to repeat."""

    id: Annotated[str, Field(pattern=r"^w-[0-9a-f]{8}$")]
    assignment: MessageId
    profile: Word
    text: str
    name: Word | None = None
    cwd: Annotated[str, Field(max_length=4096, pattern=r"^[^\x00]*$")] | None = None
    effort: Word | None = None
    json_schema: str | None = None
    timeout: Annotated[float, Field(gt=0, le=7 * 86400)] | None = None
    write: bool | None = None
    tools: list[Word] | None = None


@op("worker_plan", Order)
def worker_plan(core: Core, call: Call, said: Order) -> Plan:
    """What would run, so that the spawner can look for the program on its own PATH."""
    return _first_run(core, call, said).plan


class ForTask(Arguments):
    """Makes the run an attempt at this task."""

    task: Word | None = None
    task_revision: Count | None = None


class Spawn(ForTask):
    workers: Annotated[list[Order], Field(min_length=1, max_length=BATCH)]
    approval: Literal["none", "wait", "card"] = "none"
    pinned: Word | None = None


@op("spawn", Spawn)
def spawn(core: Core, call: Call, said: Spawn) -> Done | None:
    from ..workers import spawning as worker_spawning

    me, workers = call.session, core.workers
    if (earlier := workers.runs.assigned(said.workers[0].assignment)) and earlier.parent == me.id:
        return {}
    if said.task is not None:
        if len(said.workers) > 1:
            raise CommsError("BAD_INPUT", "A task runs in one worker at a time.")
        core.tasks.check_run(call, said.task, said.task_revision)
    runs = _checked(core, call, said.workers)
    texts = [order.text for order in said.workers]
    if not workers.get(me.id):
        key = worker_spawning.key(core.config.strict(), runs, texts)

        def resume(refusal: CommsError | None) -> object:
            if refusal:
                raise refusal
            return spawn(core, call, said)

        if not core.consent.use_permit(me, key):
            card = worker_spawning.card(runs, texts)
            core.consent.seek_permit(call, key, card, said.approval, resume)
            return None
    for run, order in zip(runs, said.workers, strict=True):
        session = core.directory.create(run.id, run.plan.cwd, me.scope, None)
        name = order.name or f"{run.plan.profile}-{run.id[-4:]}"
        core.directory.update(session, name=name.strip(), kind="worker", agent=True)
        core.contacts.approve(me.id, run.id, "accept")
        run.seq = workers.runs.next_seq()
        if said.task is not None:
            core.tasks.assign(call, said.task, run.id)
        workers.enqueue(run, order.text, call.connection.process)
    workers.schedule()
    return {}


def _checked(core: Core, call: Call, orders: list[Order]) -> list[Run]:
    from ..workers import spawning as worker_spawning

    ids = [new for order in orders for new in (order.id, order.assignment)]
    used = (new in core.directory.sessions or find_stub(core.store, "id", new) for new in ids)
    if len(set(ids)) < len(ids) or any(used):
        raise CommsError("ID_REUSED", "A worker or its assignment has an ID that is taken.")
    worker_spawning.check_room(core, len(orders))
    runs = []
    for number, order in enumerate(orders, 1):
        try:
            runs.append(_first_run(core, call, order))
        except CommsError as error:
            raise numbered(error, number, len(orders)) from None
    return runs


def _first_run(core: Core, call: Call, order: Order) -> Run:
    from comms.plans import profiles

    from ..workers import spawning as worker_spawning

    me, settings = call.session, core.config.strict()
    limits.check_draft(Draft(to=order.id, text=order.text))
    if order.name is not None:
        check_name(order.name)
    asked = profiles.Limits(timeout=order.timeout, write=order.write, tools=order.tools)
    cwd = os.path.join(me.cwd or "/", order.cwd or "")
    plan: Plan = profiles.resolve(settings, order.profile, cwd, order.effort, asked)
    if parent := core.workers.get(me.id):
        worker_spawning.check_nested(core, parent, plan)
    return Run(
        seq=0,
        id=order.id,
        generation=1,
        parent=me.id,
        depth=parent.depth + 1 if parent else 1,
        assignment=order.assignment,
        subject=first_line(order.text),
        schema=order.json_schema,
        queued_at=time.time(),
        plan=plan,
        shown=parent.shown if parent else worker_spawning.below(settings, plan),
        deepest=parent.deepest if parent else settings.max_depth,
    )
