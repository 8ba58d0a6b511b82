"""A session, as every part of the broker sees it. Only the directory changes a stored field."""

from dataclasses import dataclass, field

from comms.protocol.records import Who

from ..store.undo import Undoable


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
    # Not stored:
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
        return "away" if self.shell else "offline"
