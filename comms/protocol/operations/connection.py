"""A connection and the broker itself."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.records import Status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.protocol.fields import Count


class GetStatus(Operation[Status], name="status"):
    """This session and the broker."""


class Watch(Operation[Status], name="watch"):
    """Answers once this session, or with `all` anything, has changed since revision `after`."""

    after: Count | None = None
    all: bool = False


class Abandon(Operation[Done], name="abandon"):
    """Ends that open call with no answer, and releases what it claimed."""

    call: Count
    unseen: bool = True


class Ping(Operation[Done], name="ping"):
    """Does nothing."""


class Stop(Operation[Status], name="stop"):
    """The broker answers, and exits."""
