"""Other machines: what `comms net` asks of the broker, and what passes between it and a link."""

from __future__ import annotations

from comms.protocol.operations import Done, Operation
from comms.protocol.records import Card, Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Annotated, Literal

    from comms.protocol.fields import Count, Path, Word

RELAY = "relay"  # the link that serves the relay; any other is named by its one machine's ID
LABEL = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,31}$"


class Machine(Record):
    id: str
    label: str
    route: str  # relay; command, which this machine runs; or inbound, the far end of one
    reachable: bool
    trusted: bool
    sessions: int  # that are present there
    queued: int  # messages from here that its broker has yet to store
    refused: int  # messages from here that it refused, while they are in the history
    lost_here: int  # messages that a restore undid, and that their sender had pruned
    lost_there: int
    seen_at: float | None = None
    command: Sequence[str] = ()
    problem: str | None = None


class Relay(Record):
    address: str
    runs_here: bool
    connected: bool
    problem: str | None = None


class Network(Record):
    id: str | None  # None until this machine has a key
    label: str
    relay: Relay | None
    machines: list[Machine]
    rejected: int  # envelopes that were forged, malformed or a stranger's, since the broker started


class GetNetwork(Operation[Network], name="net_status"):
    """This machine, its relay and the machines that it is paired with."""


class ReloadRelay(Operation[Done], name="net_reload"):
    """The relay's settings have changed: starts, restarts or ends its link."""


class MachineTerms(Record):
    keys: Annotated[bytes, {"min_length": 64, "max_length": 64}]
    label: Annotated[str, {"pattern": LABEL}]
    route: Literal["relay", "command", "inbound"]
    command: Sequence[str] = ()
    env: Sequence[str] = ()  # NAME=VALUE
    cwd: Path = ""
    trusted: bool = False


class ProposeMachine(Operation[Card], MachineTerms, name="net_propose"):
    """The card for pairing with a machine. A Yes lets this connection `net_add` it."""

    words: Sequence[Word] = ()


class AddMachine(Operation[Machine], MachineTerms, name="net_add"):
    """Pairs with a machine. Route `inbound` needs no card: the account stands for its person."""


class ProposeTrust(Operation[Card], name="net_trust"):
    """The card for accepting a machine's first contacts with no hold. A Yes takes effect."""

    machine: Word


class EndTrust(Operation[Machine], name="net_distrust"):
    """Holds a machine's first contacts again, and ends those that only the trust made."""

    machine: Word


class RemoveMachine(Operation[Machine], name="net_remove"):
    """Ends a machine's contacts, and refuses its envelopes from now on. History stays."""

    machine: Word


class Attach(Operation[Done], name="net_attach", internal=True):
    """From a link. Its progress gives the machines' keys and each body to seal; it ends to stop."""

    link: Word
    # Who holds the key: this link, or the one at the near end of its pipe.
    place: str
    token: str


class Carrying(Operation[Done], name="net_carrying", internal=True):
    """From a link: its carrier has come up or gone down, or has a problem to show."""

    up: bool
    problem: Annotated[str, {"max_length": 1000}] | None = None


class Arrived(Operation[Done], name="net_arrived", internal=True):
    """From a link: the body of an envelope that it has verified. Answered only with `confirm`."""

    machine: Word
    body: bytes
    confirm: bool = False


class Relayed(Operation[Done], name="net_relayed", internal=True):
    """From a link: the relay has stored the items above `after`, up to `through`."""

    machine: Word
    after: bytes
    through: bytes


class Rejected(Operation[Done], name="net_rejected", internal=True):
    """From a link: this many more envelopes did not verify."""

    count: Count
