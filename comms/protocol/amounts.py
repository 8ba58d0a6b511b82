"""Amounts of tokens and of money, as people write them."""

import re

from comms.protocol.errors import CommsError

MOST_TOKENS = 10**15
_UNITS = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


def tokens(text: str) -> int:
    """Such as 50000, 500k or 1.5M."""
    if match := re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?)([kmb]?)", text.strip().lower()):
        amount = round(float(match[1]) * _UNITS[match[2]])
        if 0 < amount <= MOST_TOKENS:
            return amount
    cause = f"{text[:32]!r} is not an amount of tokens."
    raise CommsError("USAGE", cause, "Give one such as 50000, 500k or 2M.")


def spell(amount: int) -> str:
    """To three figures, in the form that `tokens` reads."""
    for unit, size in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if amount >= size * 0.9995:
            return f"{amount / size:.3g}{unit}"
    return str(amount)


def dollars(spent: float, unpriced_tokens: int, limit: float | None = None, places: int = 2) -> str:
    """What work has cost, and what that figure leaves out. Empty if there is no figure to give."""
    if not (spent or limit):
        return ""
    said = f"${spent:,.{places}f}"
    if limit:
        said += f" of ${limit:,.{places}f}"
    if unpriced_tokens:
        said += f" plus {unpriced_tokens:,} tokens with no known price"
    return said
