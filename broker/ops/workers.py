"""Looking at workers and controlling them. Importing this registers all their operations."""

import time

from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Receipt
from comms.protocol.worker_records import Worker

from ..core import Core
from ..inspect.projection import Viewer
from ..mail.messages import find_stub
from ..server.connection import Call
from ..workers import mail as worker_mail
from ..workers import views as worker_views
from ..workers.runs import Run
from . import worker_spawn, worker_supervision
from .door import Arguments, Count, Word, op
from .mail import first_line
from .worker_spawn import Done, ForTask, MessageId

__all__ = ["worker_spawn", "worker_supervision"]
_LISTED = 500


class Looking(Arguments):
    piped: bool = False  # a person acts, but the answer is not for their eyes alone


class Named(Looking):
    worker: Word
    generation: Count | None = None


def viewer_of(core: Core, call: Call, said: Looking) -> Viewer:
    return Viewer(core, call.connection.session, call.human and not said.piped)


def _visible(core: Core, call: Call, run: Run) -> bool:
    return call.human or core.directory.sessions[run.id].scope == call.connection.scope


def _find(core: Core, call: Call, said: Named) -> Run:
    """By ID or exact name; the latest generation unless another is named."""
    runs, sessions = core.workers.runs, core.directory.sessions
    exact = runs.get(said.worker)
    found = [exact] if exact else [r for r in runs.latest() if sessions[r.id].name == said.worker]
    found = [run for run in found if _visible(core, call, run)]
    if len(found) > 1:
        ids = ", ".join(run.id for run in found[-20:])
        raise CommsError("AMBIGUOUS_PEER", f"{len(found)} workers have that name: {ids}.")
    if not found:
        raise CommsError("UNKNOWN_WORKER", f"No worker is called {said.worker!r}.")
    if not (run := runs.get(found[0].id, said.generation)):
        raise _stale(found[0], said.generation)
    return run


def _stale(latest: Run, generation: int | None) -> CommsError:
    return CommsError(
        "STALE", f"{latest.id} is at generation {latest.generation}, not {generation}."
    )


def _controlled(core: Core, call: Call, said: Named, by_ancestors: bool = False) -> Run:
    run = _find(core, call, said)
    above = [run.parent]
    while by_ancestors and (parent := core.workers.get(above[-1])):
        above.append(parent.parent)
    if not call.human and call.session.id not in above:
        raise CommsError("HUMAN_REQUIRED", f"Only its parent or a person can control {run.id}.")
    latest = core.workers.get(run.id)
    if latest and latest.generation != said.generation:
        raise _stale(latest, said.generation)
    return run


@op("workers", Looking)
def workers(core: Core, call: Call, said: Looking) -> Done:
    runs = [run for run in core.workers.runs.latest(_LISTED) if _visible(core, call, run)]
    viewer = viewer_of(core, call, said)
    return {"workers": [worker_views.summary(core, viewer, run) for run in runs]}


@op("worker", Named)
def worker(core: Core, call: Call, said: Named) -> Worker:
    return worker_views.whole(core, viewer_of(core, call, said), _find(core, call, said))


def _when_over(core: Core, call: Call, said: Named, family: list[Run]) -> None:
    def answer(claimed: bool) -> Worker:
        record = worker_views.whole(core, viewer_of(core, call, said), family[0])
        record.claimed = claimed
        return record

    core.workers.waits.for_result(call, family[0], lambda: not any(r.live for r in family), answer)


@op("worker_wait", Named)
def worker_wait(core: Core, call: Call, said: Named) -> None:
    _when_over(core, call, said, [_find(core, call, said)])


@op("worker_stop", Named)
def worker_stop(core: Core, call: Call, said: Named) -> None:
    run = _controlled(core, call, said, by_ancestors=True)
    _when_over(core, call, said, core.workers.runs.subtree(run))
    core.workers.stop(run, f"{'A person' if call.human else call.session.id} stopped it.")


class Telling(Named):
    id: MessageId
    text: str


class Followup(Telling, ForTask):
    json_schema: str | None = None


def _check_telling(core: Core, run: Run, said: Telling) -> None:
    size = limits.check_draft(Draft(to=run.id, text=said.text))
    if find_stub(core.store, "id", said.id):
        raise CommsError("ID_REUSED", f"Another message already has the ID {said.id}.")
    worker_mail.check_contact(core, run)
    core.mailbox.check_room(core.directory.sessions[run.id], size)


@op("worker_steer", Telling)
def worker_steer(core: Core, call: Call, said: Telling) -> Receipt:
    earlier = find_stub(core.store, "id", said.id)
    if earlier and earlier.recipient == said.worker:
        return core.receipt(earlier, earlier.state)
    run = _controlled(core, call, said)
    if run.state not in ("queued", "running"):
        fix = f"Give it more to do with comms followup {run.id} TEXT."
        raise CommsError("WORKER_STATE", f"{run.id} is {run.state}, so cannot be steered.", fix)
    _check_telling(core, run, said)
    subject = "New directions from a person" if call.human else "New directions"
    row = worker_mail.steer(core, run, said.id, subject, said.text)
    return core.receipt(row, row.state)


@op("worker_followup", Followup)
def worker_followup(core: Core, call: Call, said: Followup) -> Done:
    from ..workers import spawning as worker_spawning

    if (earlier := core.workers.runs.assigned(said.id)) and earlier.id == said.worker:
        return {}
    last = _controlled(core, call, said)
    if last.state != "parked":
        fix = "Steer it, or wait for it." if last.live else "End the processes that it left."
        raise CommsError("WORKER_STATE", f"{last.id} is {last.state}, not parked.", fix)
    _check_telling(core, last, said)
    worker_spawning.check_room(core, 1)
    worker_spawning.check_revival(core, last)
    if said.task is not None:
        core.tasks.check_run(call, said.task, said.task_revision)
        core.tasks.assign(call, said.task, last.id)
    kept = ("id", "parent", "depth", "context", "plan", "shown", "deepest")
    run = Run(
        seq=core.workers.runs.next_seq(),
        generation=last.generation + 1,
        assignment=said.id,
        subject=first_line(said.text),
        schema=said.json_schema,
        queued_at=time.time(),
        **{name: getattr(last, name) for name in kept},
    )
    core.workers.enqueue(run, said.text, call.connection.process)
    core.workers.schedule()
    return {}


@op("worker_launched", Named)
def worker_launched(core: Core, call: Call, said: Named) -> Worker:
    """The spawner has done what it can to start the supervisor."""
    run = _controlled(core, call, said)
    core.workers.unlaunched(run)
    return worker_views.summary(core, viewer_of(core, call, said), run)
