"""The records of workers, as the broker sends them."""

from __future__ import annotations

from comms.records import Message, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

EFFORTS = ("quick", "standard", "deep")
BATCH = 64  # workers in one spawn
LIVE = ("queued", "running", "stopping")  # the other states are `parked` and `unconfirmed`

# outcome: the exit status of a command that waited for it
OUTCOMES = {"completed": 0, "failed": 1, "timeout": 4, "stopped": 1, "invalid": 1, "lost": 1}


class Plan(Record):
    """What a profile resolves to in one folder: all that a worker may do."""

    profile: str
    host: str | None  # None for a command
    argv: list[str]
    model: str | None
    tools: list[str] | None  # None where there is no list to narrow
    write: bool
    timeout: float
    spawn: list[str]
    cwd: str
    tree: str  # the Git working tree around `cwd`, or else `cwd`
    git: bool


class Usage(Record):
    """Only what the host reported."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None


class Worker(Record):
    """One generation of a worker. What a viewer may not read is left out."""

    id: str
    name: str
    parent: str
    scope: str
    profile: str
    depth: int
    generation: int
    state: str
    outcome: str | None
    detail: str  # why it waits or how it ended, in comms' own words
    exit_status: int | None
    queued_at: float
    started_at: float | None
    ended_at: float | None
    usage: Usage | None
    leftover: Sequence[int]  # the processes that make it `unconfirmed`
    plan: Plan | None = None
    subject: str = ""
    tool: str | None = None
    transcript: str | None = None
    # Only where one worker is asked for:
    reply: Message | None = None
    result: str | None = None  # of a completed one; the start of it, if `cut`
    cut: bool = False
    result_file: str | None = None
    withheld: str | None = None


class Job(Record):
    """What a supervisor is told."""

    state: str
    plan: Plan
    assignment: str  # the message's ID
    schema: str | None
    context: str | None  # the host's own session, from the last generation
