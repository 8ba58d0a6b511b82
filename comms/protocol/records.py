"""The records that the broker sends and every front end reads.

They act like dataclasses, which cost more to import than a whole `comms send` may take.
"""

from __future__ import annotations

from comms.protocol.errors import CommsError
from comms.protocol.hints import Hint

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, ClassVar, Self, dataclass_transform
else:

    def dataclass_transform(**options):
        return lambda cls: cls


_LOADERS: dict[str, Any] = {"CommsError": CommsError.load, "Hint": Hint.load}


@dataclass_transform(kw_only_default=True)
class Record:
    _types: ClassVar[dict[str, str]] = {}  # each field's annotation, inherited ones included
    _fields: ClassVar[set[str]]
    _defaults: ClassVar[dict[str, Any]]
    _nested: ClassVar[list[tuple[str, Any]]]  # the fields that hold records, and their loaders

    def __init_subclass__(cls) -> None:
        cls._learn_fields()
        _LOADERS[cls.__name__] = cls.load

    @classmethod
    def _learn_fields(cls) -> None:
        types: dict[str, str] = {}
        for base in cls.__bases__:
            types |= getattr(base, "_types", {})
        cls._types = types | cls.__annotations__
        cls._fields, cls._defaults, cls._nested = set(cls._types), {}, []
        for name, kind in cls._types.items():
            # A field that is declared again with no default has none.
            if name in vars(cls) or (name not in cls.__annotations__ and _has_default(cls, name)):
                cls._defaults[name] = getattr(cls, name)
            inner = kind.removesuffix(" | None").rpartition("[")[2].rstrip("]")
            if inner in _LOADERS:
                cls._nested.append((name, _LOADERS[inner]))

    def __init__(self, /, **fields: Any) -> None:
        self.__dict__ = self._defaults | fields if self._defaults else fields

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Self:
        """Build a record from the wire, ignoring fields that a newer broker added."""
        if isinstance(fields, cls):
            return fields  # `dump` leaves nested records as they are
        if not cls._fields.issuperset(fields):
            fields = {name: value for name, value in fields.items() if name in cls._fields}
        record = cls.__new__(cls)
        record.__dict__ = values = cls._defaults | fields
        for name, load in cls._nested:
            if value := fields.get(name):
                values[name] = list(map(load, value)) if isinstance(value, list) else load(value)
        return record

    def but(self, **changes: Any) -> Self:
        """A copy with those fields changed."""
        return type(self)(**vars(self) | changes)

    def dump(self) -> dict[str, Any]:
        """This record's fields. Pass `default=dump` to an encoder for the nested ones."""
        return self.__dict__


def _has_default(cls: type, name: str) -> bool:
    return any(name in getattr(base, "_defaults", ()) for base in cls.__bases__)


def dump(value: Record | CommsError | Hint) -> dict[str, Any]:
    return value.__dict__ if isinstance(value, Record) else value.dump()


class Who(Record):
    id: str
    name: str


class Peer(Record):
    id: str
    name: str
    presence: str  # online, away or offline; unreachable while its machine is silent
    approved: bool
    kind: str
    cwd: str
    revoked: bool = False
    activity: str | None = None  # busy or idle
    tool: str | None = None
    waiting: int | None = None
    hold: str | None = None  # why its intake is held: paused or loop_guard
    scope: str | None = None
    seen_at: float | None = None
    machine: str | None = None  # the label of the other machine that it is on, if any
    branch: str | None = None
    topic: str | None = None  # one line on what it is doing
    continued_at: float | None = None  # when a new terminal or conversation last took it over
    wakes: bool = True  # False: mail starts no turn in its host, so it reads at its next one


class Draft(Record):
    """A message to be sent: to a peer (`to`), or as a reply (`respond_to`)."""

    text: str
    to: str | None = None
    respond_to: str | None = None
    subject: str | None = None
    refs: Sequence[str] = ()
    corrects: str | None = None
    automatic: bool = False
    failed: bool = False  # a served command's reply that reports its failure
    quiet: bool = False  # it wakes no model, which reads it at its next turn
    id: str | None = None

    if not TYPE_CHECKING:  # a type checker makes its own, from the fields

        def __init__(self, /, **fields):
            """Programs make drafts, so a slip is named here and not somewhere later."""
            if not self._fields.issuperset(fields):
                cause = f"A draft has no field `{min(fields.keys() - self._fields)}`."
                raise CommsError("BAD_INPUT", cause, f"It takes {', '.join(self._types)}.")
            if "text" not in fields:
                raise CommsError("BAD_INPUT", "A draft needs its `text`.", "Give some to send.")
            self.__dict__ = self._defaults | fields


class Message(Record):
    id: str
    exchange: str
    sender: Who
    recipient: Who
    subject: str
    text: str
    refs: list[str]
    reply_to: str | None
    respond_to: str  # empty in a view of someone else's mail
    corrects: str | None
    context_lost: bool
    redelivered: bool
    automatic: bool
    ask: bool  # its sender set out to wait for a reply
    sent_at: float
    failed: bool = False
    quiet: bool = False

    @property
    def machine(self) -> str | None:
        """The other machine that it came from, if any. Its refs are paths over there."""
        return self.sender.name.partition("@")[2] if "@" in self.id else None


class Receipt(Record):
    id: str
    exchange: str
    state: str
    to: Who
    presence: str
    hold: str | None = None
    reply_to: str | None = None
    awaited: bool = False  # it settled an ask that was waiting for it
    # For an agent: the handles of the recipient's asks that this did not answer, and that wait.
    still_waiting: Sequence[str] = ()
    quiet: bool = False
    wakes: bool = True  # as the recipient's `Peer.wakes`


class AskResult(Record):
    to: str
    request_id: str
    outcome: str
    reply: Message | None = None
    state: str | None = None  # the request's last known state; None if nothing was stored
    error: CommsError | None = None  # the cause and next action, unless it was replied
    failed: bool = False  # the reply says that a served command failed
    reason: str | None = None  # of a timeout: `unanswered`, if the peer ended its turn instead


class SendResult(Record):
    """One recipient's outcome, of a send to several."""

    to: str
    outcome: str  # stored, held or queued; else why nothing was stored, in an ask's words
    receipt: Receipt | None = None
    error: CommsError | None = None


class Card(Record):
    """A question for a person. All but `title`, `yes` and `no` may hold a peer's raw text."""

    id: str
    title: str
    yes: str
    no: str
    requester: Peer | None = None
    peer: Peer | None = None
    subject: str = ""
    preview: str = ""
    whole: bool = False  # a Yes approves this very text, so none of the preview may be left out
    command: Sequence[str] = ()
    facts: Sequence[Sequence[str]] = ()  # further labels and values, such as a worker's folder
    # The work, the place and the rights, for a host that shows only four lines. It is empty
    # where a person has to see more than that.
    gist: Sequence[str] = ()
    created_at: float | None = None

    def __str__(self) -> str:
        from comms.protocol.inert import one_line

        lines = [self.title, self.subject and f"About: {self.subject}"]
        lines += [f"Yes: {self.yes}", f"No: {self.no}"]
        lines += [f"Runs: {list(self.command)}" if self.command else ""]
        lines += [f"{label}: {value}" for label, value in self.facts]
        lines += [self.preview and f"> {self.preview}", f"ID: {(self.peer or self).id}"]
        return "\n".join(one_line(line) for line in lines if line)


class Grant(Record):
    id: str
    folder: str | None
    scope: str | None
    expires_at: float


class SessionState(Record):
    id: str
    name: str
    paused: bool
    waiting: int  # not yet admitted, held mail included
    held: int
    ready: int  # what a take would get now
    hold: str | None
    batches: int
    waking: int = 0  # those of `ready` that are not quiet, and so may wake a model
    task_results: int = 0  # those of a person's `waiting` that the board holds too
    topic: str | None = None
    continuing: Who | None = None  # the session before /clear, until its card is answered
    continuing_mail: int = 0  # what waits with that one


class BrokerState(Record):
    pid: int
    home: str
    version: str
    connections: int


class Status(Record):
    session: SessionState | None
    broker: BrokerState
    requests: int
    grants: list[Grant]
    guarded: list[Who]  # agents that the loop guard has stopped
    config_error: CommsError | None
    revision: int


class Welcome(Record):
    protocol: int
    capabilities: list[str]
    marked: bool
    status: Status


class Transition(Record):
    state: str
    at: float
    by: str


class Entry(Record):
    """A message in a view. If `withheld` gives a code, there is no `message`."""

    id: str
    exchange: str
    sender: Who
    recipient: Who
    state: str
    states: list[Transition]
    withheld: str | None = None
    message: Message | None = None
    cut: bool = False  # lists carry only a part of a long text
    offset: int = 0  # where that part begins: in a search, shortly before the match


class Exchange(Record):
    id: str
    count: int
    latest: Entry


class Progress(Record):
    id: str
    status: str  # replied, no_reply, held, rejected, unknown or context_lost
    detail: str
    replies: int = 0
    latest: Entry | None = None


class OpenAsk(Record):
    """An ask with no reply yet."""

    entry: Entry
    blocked: bool  # its asker is waiting now, and has not timed out


class View(Record):
    kind: str  # overview, waiting, peer, exchange, message, progress or search
    session: SessionState | None = None
    peer: Peer | None = None
    messages: Sequence[Entry] = ()
    more_waiting: bool = False
    exchanges: Sequence[Exchange] = ()
    progress: Sequence[Progress] = ()
    open_asks: Sequence[OpenAsk] = ()  # in an agent's overview: those that it owes or awaits
    next_page: int | None = None
