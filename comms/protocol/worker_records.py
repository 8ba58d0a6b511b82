"""The records of workers, as the broker sends them."""

from __future__ import annotations

from comms.protocol.errors import CommsError
from comms.protocol.records import Message, Record, Who
from comms.protocol.work_records import Checkout, Snapshot, Step
from comms.protocol.work_records import Worktree as Worktree

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal, Protocol

    class Home(Protocol):
        def __truediv__(self, name: str) -> str: ...

    WorkerState = Literal["queued", "running", "stopping", "unconfirmed", "parked"]
    Outcome = Literal["completed", "failed", "timeout", "stopped", "invalid", "lost"]
    Halt = Literal[
        "tokens",
        "cost",
        "unpriced",
        "usage_limit",
        "login",
        "failures",
        "runner",
        "reboot",
        "restore",
    ]


EFFORTS = ("quick", "standard", "deep")
INHERIT = "inherit"  # in place of a model's name: the one that the parent uses
BATCH = 64  # workers in one spawn
MOST_ROUNDS = 20
INLINE_BYTES = 16 << 10  # a longer result is a file, and its reply has only the start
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
    effort: str | None = None
    models: Sequence[str] | None = None  # patterns for the models that a spawn may pick; None: any
    inherits: bool = False  # unless a model is picked, it takes its parent's where it can
    instructions: str = ""
    skills: Sequence[str] = ()
    fork: str | None = None  # the host's own ID of the conversation that it starts from
    # It gets a worktree of its own. Once it has one, `cwd` and `tree` lie there.
    worktree: bool = False
    origin: str | None = None  # then, the `tree` that it was made from
    warnings: Sequence[str] = ()  # for the card
    confine: bool = True  # in a worktree, it runs inside the fence
    max_tokens: int | None = None  # for all that its card starts, unless the card says less
    max_cost: float | None = None  # the same, in US dollars
    servers: Sequence[str] = ()  # the MCP servers that it is lent from the user's host settings
    reviews: bool = False  # it is shown the change in its folder, and gives a verdict


class Usage(Record):
    """Only what the host reported, in one generation. Input counts cached tokens too."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def unpriced_tokens(self) -> int:
        """A host prices all of a generation or none of it, so this does not hold for a sum."""
        return 0 if self.cost_usd else self.tokens


class Trouble(Record):
    """What keeps a host from its model.

    A `retry` passes by itself. The other two end the generation at once as `failed`, and a
    follow-up goes on with the same conversation.
    """

    kind: Literal["usage_limit", "login", "retry"]
    detail: str  # in comms' own words
    resets_at: float | None = None  # of a usage limit, if the host says


class Terms(Record):
    """What a card pins. Follow-ups, fixes and nested spawns inherit it."""

    checkout: Checkout | None = None  # set-up, checks and target, for work in a worktree
    reviewer: str | None = None  # the profile that reads each attempt that passed
    rounds: int = 0  # how often an attempt goes back to its worker by itself
    land: bool = False  # an attempt that passed lands with nobody there
    max_tokens: int | None = None
    max_cost: float | None = None
    together: bool = False  # only the last result wakes its reader


class Charter(Record):
    """All that one card allowed, which people know as a run, and what it has used."""

    id: str
    tokens: int = 0
    cost_usd: float = 0.0
    unpriced_tokens: int = 0  # those of `tokens` that `cost_usd` leaves out
    max_tokens: int | None = None  # each `task resume` at a limit allows the card's amount again
    max_cost: float | None = None
    halt: Halt | None = None  # why it starts nothing more until a person approves it again
    paused_until: float | None = None  # it waits out a host's usage limit


class Errand(Record):
    """Steps in one worktree, which one process performs while nothing else works there."""

    id: str
    number: int  # of this step, so that its report is safe to repeat
    step: Step | None  # None: it only holds a worker that has no worktree


class Removal(Record):
    """What became of a worktree that was to go."""

    worker: str
    worktree: Worktree
    removed: bool
    reason: str = ""  # why it stays
    files: Sequence[str] = ()  # ignored files that its worker made,
    kept: str | None = None  # and the folder that they were moved to


class Worker(Record):
    """One generation of a worker. What a viewer may not read is left out."""

    id: str
    name: str
    parent: str
    scope: str
    profile: str
    depth: int
    generation: int
    state: WorkerState
    outcome: Outcome | None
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
    worktree: Worktree | None = None
    checkout: Checkout | None = None  # what its card pinned, if it has a worktree
    task: str | None = None  # the one that this generation attempts or reviews
    trouble: Trouble | None = None
    # Only where one worker is asked for:
    question: Message | None = None  # the ask that ended a wait for it while it was at work
    reply: Message | None = None
    claimed: bool = False  # this call took the reply, so that it does not come as mail
    result: str | None = None  # of a completed one; the start of it, if `cut`
    cut: bool = False
    partial: str | None = None  # of one that did not complete: what it had written by then
    result_file: str | None = None
    withheld: str | None = None

    @property
    def taken(self) -> Message | None:
        """The message that this wait claimed, which its caller has to admit or release."""
        return self.question or self.reply if self.claimed else None


class Duty(Record):
    """What a worker does for a task, which its briefing explains."""

    kind: Literal["write", "review"]
    checks: Sequence[str] = ()  # the shell lines that comms runs on a writer's work
    # The change that a reviewer is shown is `base..head`.
    base: str | None = None
    head: str | None = None


class Job(Record):
    """What a supervisor is told."""

    state: str
    plan: Plan
    assignment: str  # the message's ID
    schema: str | None
    context: str | None  # the host's own session, from the last generation
    parent: str = ""
    worktree: Worktree | None = None
    siblings: Sequence[Who] = ()  # the other workers that it may message
    duty: Duty | None = None
    checkout: Checkout | None = None  # whenever it works in a worktree, its own or another's
    number: int = 0  # of its own worktree
    merge: bool = False  # a merge of the target is to be started there first


class Ending(Record):
    """How a generation ended."""

    outcome: Outcome
    detail: str = ""
    text: str = ""  # the result or its start; or else the program's own words on what went wrong
    partial: str = ""  # if it did not complete: what it had said by then, or the start of that
    trouble: Trouble | None = None  # what made it fail, if that was a usage limit or a login
    size: int = 0  # of the result's file
    cut: bool = False
    exit_status: int | None = None
    leftover: Sequence[int] = ()
    head: str | None = None
    snapshot: Snapshot | None = None
    spared: Sequence[str] = ()


def is_result(message: Message) -> bool:
    """Whether it is the reply that ends a generation, and so can be followed up."""
    outcome, _, rest = message.subject.partition(" (")
    return message.automatic and outcome in OUTCOMES and rest.startswith(f"{message.sender.id}, ")


def folder_of(home: Home, worker_id: str) -> str:
    """Where comms keeps its records of a worker."""
    return home / f"workers/{worker_id}"


def scratch_of(home: Home, worker_id: str) -> str:
    """The worker's own folder, $COMMS_WORKER_DIR. It can empty this and lose no record."""
    return f"{folder_of(home, worker_id)}/scratch"


def secrets_of(home: Home, worker_id: str) -> str:
    """For files that may hold the keys of lent servers. It goes when a generation ends."""
    return f"{folder_of(home, worker_id)}/secrets"


def transcript_of(home: Home, worker_id: str) -> str:
    return f"{folder_of(home, worker_id)}/transcript.jsonl"


def file_of(home: Home, worker_id: str, generation: int, what: str) -> str:
    """`what` is `assignment` or `result`."""
    return f"{folder_of(home, worker_id)}/{generation}.{what}.txt"


def inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def numbered(error: CommsError, number: int, count: int, done: str = "started") -> CommsError:
    """The error of one item, as the refusal of its whole batch."""
    if count == 1:
        return error
    cause = f"Item {number}: {error.message} Nothing was {done}."
    return CommsError(error.code, cause, error.hint, item=number)
