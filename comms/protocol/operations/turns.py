"""An agent's turns: its host reports them, and others wait for their end."""

from __future__ import annotations

from comms.protocol import limits
from comms.protocol.operations import Done, Operation
from comms.protocol.records import Record, Who

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.protocol.fields import Count, Word


class StartTurn(Operation[Done], name="turn_start"):
    """From a host's adapter: its model has begun to work."""


class TurnEnd(Record):
    remind: list[str]  # return handles. If there are any, the turn is not over


class EndTurn(Operation[TurnEnd], name="turn_end"):
    """Its model has stopped. Gives the handles of the asks to remind it of, each once."""

    key: Word  # random, so that a repeat of this call is not taken for the next stop
    can_remind: bool = True  # the host can make the model go on
    interrupted: bool = False  # it was stopped or failed, so has not chosen to leave an ask


class Awaited(Record):
    handles: list[str]


class ListAwaited(Operation[Awaited], name="awaited"):
    """The asks that this session has read, and whose askers on this machine still wait."""


class Idle(Record):
    peer: Who
    already: bool  # no turn was running or about to


class WaitIdle(Operation[Idle], name="wait_idle"):
    """Answers when that peer's turn ends, or at once if it is idle."""

    peer: Word
    timeout: float = limits.IDLE_TIMEOUT_DEFAULT
    pinned: Word | None = None  # these two come from the call's progress, for a repeat
    since: Count | None = None
