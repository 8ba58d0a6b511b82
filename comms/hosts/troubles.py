"""Tell a usage limit from a lapsed login, a retry and a plain failure. Pure.

A host's driver gives the HTTP status where it has one. Most hosts pass on only their provider's
words, which are read here.
"""

import re
from typing import Literal

from comms.protocol.worker_records import Trouble

# A rate limit that lasts longer than this is waited out by comms, and not inside the host.
PATIENCE_SECONDS = 120.0

Cause = Literal["usage_limit", "login"]

_STATUSES: dict[int | None, Cause] = {401: "login", 402: "usage_limit", 429: "usage_limit"}
_STATUS = re.compile(r"(?:^|\b(?:HTTP|status|code|error)\W{1,3})([45]\d\d)\b", re.IGNORECASE)
_WORDS: dict[Cause, re.Pattern[str]] = {
    "usage_limit": re.compile(
        r"(usage|rate)[ _-]?limit|quota|too many requests|resource.exhausted"
        r"|hit your .{0,20}limit|credit balance",
        re.IGNORECASE,
    ),
    "login": re.compile(
        r"unauthori[sz]ed|unauthenticated|authentication.(failed|required|error)|not logged in"
        r"|(invalid|incorrect|missing|no).api.key|api key (not valid|expired)|/login"
        r"|token.{0,20}(expired|revoked)|(log|sign) in again",
        re.IGNORECASE,
    ),
}
_WAIT = re.compile(r"(?:try again|retry|retrying|resets?) (?:in|after) ~?((?:[\d.]+ ?[a-z]+ ?)+)")
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])")
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def cause(said: str, status: int | None = None) -> Cause | None:
    """None for any other failure."""
    if not status and (match := _STATUS.search(said)):
        status = int(match[1])
    if status in _STATUSES:
        return _STATUSES[status]
    if status and status >= 500:
        return None
    return next((kind for kind, words in _WORDS.items() if words.search(said)), None)


def reset_time(said: str, now: float) -> float | None:
    """From such words as "try again in 1h 5m"."""
    if not (match := _WAIT.search(said.lower())):
        return None
    spans = [float(amount) * _UNIT_SECONDS[unit] for amount, unit in _SPAN.findall(match[1])]
    return now + sum(spans) if spans else None


def lasting(title: str, kind: Cause, resets_at: float | None) -> Trouble:
    if kind == "login":
        return Trouble(kind="login", detail=f"{title} is not logged in, or its key was refused.")
    return Trouble(kind=kind, detail=f"{title} has reached a usage limit.", resets_at=resets_at)


def passing(title: str, kind: Cause | None) -> Trouble:
    why = {"usage_limit": "is rate-limited", "login": "had its key refused", None: "met an error"}
    return Trouble(kind="retry", detail=f"{title} {why[kind]}, and is trying again.")
