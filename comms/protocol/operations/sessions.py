"""Joining, naming, listing, continuing and forgetting sessions."""

from __future__ import annotations

from comms.protocol import wire
from comms.protocol.operations import Done, Operation
from comms.protocol.records import Peer, Record, Welcome, Who

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated

    from comms.protocol.fields import Approval, Path, Pid, Tag, Word


class Hello(Operation[Welcome], name="hello"):
    """The first call. The client's core fills in `protocol` to `unsettled`."""

    protocol: int = wire.PROTOCOL
    revision: int = 1  # the count of additions that the client needs
    client: Annotated[str, {"max_length": 64}] = ""  # random, and the same for each reconnection
    claims: Sequence[Word] = ()  # messages in hand and not yet admitted
    unsettled: Sequence[Word] = ()  # sends and asks that got no answer, oldest first

    pid: Pid | None = None
    namespace: Word = ""  # the PID namespace of `pid`, `host` and `shell`
    cwd: Path = ""
    scope: Word = ""
    marked: bool = False  # it runs inside an agent session, so has no person
    via: Tag = "client"  # what a message's states give as their observer
    host: Pid | None = None  # for an adapter: its host's process

    session: str | None = None  # made on first use, unless `resume`
    resume: bool = False
    native: str | None = None  # a host's ID for the conversation; the broker maps it to a session
    inside: Tag | None = None  # if `native` is unknown: act as the ancestor that is such a host
    follows: str | None = None  # after /clear or /new: the native ID of the conversation before
    proved: bool = False  # `follows` is known, not guessed
    terminal: bool = False  # with no `session`: act as the terminal that `shell` leads
    looks: bool = False  # a `terminal` that has no session yet gets none
    shell: Pid | None = None  # the process whose life means `away`
    shell_start: Word = ""  # when it started, for a broker that cannot see into `namespace`
    name: str | None = None
    receiver: bool = False
    kind: Tag | None = None
    agent: bool = False  # a model reads its mail
    wakes: bool = True  # for an agent's receiver: whether mail can start a turn in its host
    launches: bool = False  # it starts the supervisors that a call's progress names
    command: Sequence[str] = ()  # what a served peer runs


class Rename(Operation[Who], name="name"):
    """Labels this session. An agent can take only an unused name, until a person gives one."""

    name: str
    by_agent: bool = False


class SetTopic(Operation[Done], name="topic"):
    """One line on what this session is doing, for its contacts. An empty one clears it."""

    topic: str


class PeerList(Record):
    self: Who | None
    peers: list[Peer]


class ListPeers(Operation[PeerList], name="peers"):
    """Present peers and recent contacts; with `known`, all. `everywhere` needs a person."""

    known: bool = False
    everywhere: bool = False


class Continuable(Record):
    is_id: bool  # the name is a session's exact ID, which needs no card
    ids: list[str]


class FindContinuable(Operation[Continuable], name="continuable"):
    """The offline sessions of that name that a person could continue."""

    name: Word
    folder: Path | None = None  # only those of the project that this is in


class Continue(Operation[Who], name="continue"):
    """Has this terminal or conversation take over an offline session, after a card.

    With no `peer` that is the session before /clear, if any. Yes ends this session's connections
    once they are answered, and their next hello leads to the continued session.
    """

    peer: Word | None = None
    approval: Approval = "none"
    pinned: Word | None = None


class Forget(Operation[Peer], name="forget"):
    """Takes an offline session off the lists and frees its name. Its mail and contacts stay."""

    peer: Word
