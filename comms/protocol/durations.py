"""Lengths of time as people type them."""

import re

from comms.protocol.errors import CommsError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = r"(\d+(?:\.\d+)?)\s*([smhd])\s*"


def seconds(typed: str) -> float:
    """`90s`, `45m`, `8h`, `1h30m` or `30d`. A bare number could mean any of them, so is refused."""
    if not re.fullmatch(f"(?:{_PART})+", typed.strip().lower()):
        raise CommsError(
            "BAD_INPUT", f"{typed!r} is not a length of time.", "Write it like 45m, 8h or 30d."
        )
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, typed.lower()))
