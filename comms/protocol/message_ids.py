"""How a message's ID is made, by a client or by the broker."""

import os
import time


def new(serial: int | None = None) -> str:
    """IDs sort by time, and within a millisecond by a 32-bit `serial`, random by default."""
    if serial is None:
        serial = int.from_bytes(os.urandom(4))
    return f"m-{time.time_ns() // 1_000_000:011x}{serial:08x}"
