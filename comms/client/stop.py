"""Ask a broker to exit. It is asked over its socket, never signalled."""

from __future__ import annotations

import contextlib

from comms.client import launch
from comms.client.blocking import Client
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Stop
from comms.protocol.records import BrokerState
from comms.system.home import Home


def stop_broker(home: Home) -> BrokerState | None:
    """The broker that was stopped, once it has gone; None if there was none."""
    if not (witness := launch.dial(home)):
        return None
    # With a higher revision than the broker's, the hello itself would be refused.
    with (
        contextlib.closing(witness),
        contextlib.closing(Client({"revision": 1}, home, start=False)) as client,
    ):
        stopped = client.request(Stop()).broker
        stopped.connections -= 1
        witness.settimeout(30)
        try:
            witness.recv(1)  # it closes only when the process exits
        except ConnectionError:
            pass
        except TimeoutError:
            raise CommsError("BROKER_UNREACHABLE", "The broker has not exited.") from None
    return stopped
