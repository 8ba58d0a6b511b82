"""Agent sessions find each other, ask and answer. Start with `comms.connect()`.

This package only loads its public names, on first use. docs/background/architecture.md maps those
inside it.

May import: comms.
"""

__version__ = "0.2.0"
__all__ = [
    "AskResult",
    "Card",
    "CommsError",
    "Draft",
    "Message",
    "Peer",
    "Receipt",
    "SendResult",
    "Session",
    "Status",
    "SyncSession",
    "View",
    "connect",
    "connect_sync",
]

# Modules on a command's warm path spell this out, because importing `typing` is slow.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from comms.client.session import Session, connect
    from comms.client.sync import SyncSession, connect_sync
    from comms.protocol.errors import CommsError
    from comms.protocol.records import (
        AskResult,
        Card,
        Draft,
        Message,
        Peer,
        Receipt,
        SendResult,
        Status,
        View,
    )
else:

    def __getattr__(name: str) -> object:
        """Load the asyncio client on first use: the commands import this package too."""
        if name not in __all__:
            raise AttributeError(f"module 'comms' has no attribute {name!r}")
        if name in ("connect_sync", "SyncSession"):
            from comms.client import sync

            return getattr(sync, name)
        from comms.client import session

        return getattr(session, name)
