"""A session, as every part of the broker sees it. Only the directory changes a stored field."""

import time
from dataclasses import dataclass, field

from comms.protocol.records import Who

from ..store.undo import Undoable

ONE_OFF_SECONDS = 3600  # for how long a script that noted its made-up ID is expected back


@dataclass(eq=False, slots=True)
class Session(Undoable):
    id: str
    name: str
    kind: str
    cwd: str
    scope: str
    agent: bool = False
    terminal: str | None = None  # the leader of the terminal that it belongs to
    shell: str | None = None  # the living shell that last ran a command as it
    listener: str | None = None  # the process of its receiver
    paused: bool = False
    batches: int = 0
    seen_at: float = 0.0
    command: list[str] = field(default_factory=list)
    machine: str = ""  # the other machine that it is on, if any
    named_by: str = "default"  # or agent, shell (an agent's, where a person may type too), person
    plain_name: str = ""  # for unapproved agents, in place of a default name that has the branch
    topic: str = ""
    native: str | None = None  # its host's ID for its conversation; empty once that has moved on
    follows: str | None = None  # the session before /clear, until a person has answered
    continued_at: float | None = None
    forgotten: bool = False
    # Not stored:
    awaited: bool = False  # a session that follows it is online
    wakes: bool = True  # whether mail can start a turn in its receiver's host
    reported: str = "unreachable"  # the presence of a session on another machine
    activity: str | None = None
    tool: str | None = None
    waiting: int = 0
    waiting_bytes: int = 0
    who: Who = field(init=False)

    def __post_init__(self) -> None:
        self.who = Who(id=self.id, name=self.name)

    @property
    def presence(self) -> str:
        if self.machine:
            return self.reported
        if self.listener:
            return "online"
        return "away" if self.shell or self.awaited else "offline"

    @property
    def is_persons(self) -> bool:
        """Whether a person here reads its mail: in a terminal, with or without the console."""
        return self.kind == "shell" and not self.agent and not self.machine

    def is_out_of_reach_of(self, asker: "Session") -> bool:
        """Whether an ask would wait in vain. A person can answer a worker in anybody's place."""
        if asker.kind == "worker" and self.kind != "worker" and not self.machine:
            return False
        return self.presence == "offline"

    @property
    def has_made_up_id(self) -> bool:
        return self.id.startswith("s-")

    @property
    def is_one_off(self) -> bool:
        """One run of a script: no terminal or conversation leads back to it."""
        return self.has_made_up_id and not (self.terminal or self.native or self.machine)

    @property
    def can_return(self) -> bool:
        """Whether, once offline, it can come back without a person continuing it."""
        return not self.terminal and self.native != ""

    @property
    def is_gone(self) -> bool:
        """Offline, and not expected back."""
        if self.presence != "offline":
            return False
        if self.forgotten or not self.can_return:
            return True
        return self.is_one_off and self.seen_at < time.time() - ONE_OFF_SECONDS

    @property
    def is_prunable(self) -> bool:
        """Whether `prune` may delete it once nothing refers to it. A Pause must outlast that."""
        if self.presence != "offline" or self.machine or self.kind == "worker":
            return False
        return not (self.paused and self.can_return)
