"""What a supervisor asks and reports. It connects as its worker's session."""

from typing import Annotated, Literal

from pydantic import Field

from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Ending, Usage

from ..core import Core
from ..server.connection import Call
from ..workers.runs import Run
from .door import Arguments, Count, Word, op

Done = dict[str, object]


class Own(Arguments):
    generation: Count


def _own(core: Core, call: Call, said: Own) -> Run:
    run = core.workers.get(call.session.id, said.generation)
    if not run or call.session.receiver is not call.connection:
        raise CommsError("WORKER_STATE", "Only a worker's supervisor can do this.")
    return run


class Supervise(Own):
    seen: Word | None = None


@op("supervise", Supervise)
def supervise(core: Core, call: Call, said: Supervise) -> None:
    core.workers.supervise(call, _own(core, call, said), said.seen)


class Progress(Own):
    context: Word | None = None
    usage: dict[Literal["input_tokens", "output_tokens", "cost_usd"], int | float | None] | None


@op("worker_progress", Progress)
def worker_progress(core: Core, call: Call, said: Progress) -> Done:
    """Also tells screens that the transcript has grown."""
    if (run := _own(core, call, said)).live:
        usage = Usage.load({str(k): v for k, v in said.usage.items()}) if said.usage else None
        core.workers.runs.save(run, context=said.context, usage=usage)
    return {}


@op("worker_children", Own)
def worker_children(core: Core, call: Call, said: Own) -> None:
    """Answers once none of the worker's children is live."""
    run, unparked = _own(core, call, said), core.workers.runs.unparked.values()
    core.workers.waits.until(
        call, lambda: None if any(r.live and r.parent == run.id for r in unparked) else {}
    )


class End(Own):
    outcome: Literal["completed", "failed", "timeout", "stopped", "invalid"]
    detail: Annotated[str, Field(max_length=1000)]
    text: str
    size: Count
    cut: bool
    exit_status: int | None
    leftover: list[Annotated[int, Field(gt=0, lt=2**31)]]


@op("worker_end", End)
def worker_end(core: Core, call: Call, said: End) -> Done:
    core.workers.end(_own(core, call, said), Ending.load(said.model_dump()))
    return {}
