"""How a card words what it pins of a checkout. This runs nothing, so the broker may use it."""

from comms.protocol import durations
from comms.protocol.work_records import Checkout


def warning(checkout: Checkout, confine: bool) -> str:
    """What the card must say first, if anything."""
    if not confine:
        why = "Its profile has confine = false"
    elif checkout.unfenced:
        why = f"None works here ({checkout.unfenced.rstrip('.')})"
    else:
        return ""
    return f"No fence. {why}, so this work could change your checkout, branches and config."


def facts(checkout: Checkout, confine: bool) -> list[tuple[str, str]]:
    found = [("Set-up", line) for line in checkout.setup]
    found += [("Check", line) for line in checkout.checks]
    if checkout.included:
        found.append(("Copies", ", ".join(checkout.included)))
    if checkout.hooks:
        found.append(("Hooks", ", ".join(checkout.hooks)))
    if checkout.setup or checkout.checks or checkout.hooks:
        found.append(("Rights", _rights(checkout, confine)))
    return found


def _rights(checkout: Checkout, confine: bool) -> str:
    rights = "your rights, except to change your checkout, its branches or comms' config"
    if warning(checkout, confine):
        rights = "all your rights"
    where = f" in {checkout.folder}/" if checkout.folder else ""
    limit = durations.as_limit(checkout.seconds)
    return f"These run the worker's code{where}, for up to {limit} each, with {rights}."
