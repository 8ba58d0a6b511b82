"""Lengths of time as people type and read them."""

import re

from comms.protocol.errors import CommsError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*([smhd])\s*"


def parse(typed: str) -> float:
    """The seconds in `90s`, `5m`, `1h30m` or `30d`. A bare number is seconds.

    It suits an argument's `type=`. Each caller checks the range that it allows.
    """
    try:
        return float(typed)
    except ValueError:
        return seconds(typed)


def seconds(typed: str) -> float:
    """As `parse`, but a unit is needed: `prune --older-than 30` must not mean half a minute."""
    if not re.fullmatch(f"(?:{_PART})+", typed.strip().lower()):
        cause = f"{typed!r} is not a length of time."
        raise CommsError("BAD_INPUT", cause, "Write it like 90s, 45m, 8h or 30d.")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, typed.lower()))


def spell(length: float) -> str:
    """Seconds in the form that `parse` reads: `0.5s`, `90s`, `5m`, `1h30m`."""
    if length < 120:
        return f"{length:g}s"
    parts = []
    left = round(length)
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts)


def in_prose(length: float) -> str:
    """For a sentence: `60 s`, and as `spell` once that is too many to picture."""
    return f"{length:g} s" if length <= 600 else spell(length)


def as_limit(length: float) -> str:
    """As cards and briefings state a limit: `1 h`, `30 min`, `45 s`."""
    for unit, size in (("h", 3600), ("min", 60)):
        if length % size == 0:
            return f"{length / size:g} {unit}"
    return f"{length:g} s"
