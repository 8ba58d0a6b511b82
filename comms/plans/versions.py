"""What speaks against the installed versions of the hosts that some plans would run."""

from concurrent.futures import ThreadPoolExecutor

from comms.hosts import checks, registry
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan


def add_warnings(plans: list[Plan]) -> None:
    """Hosts are slow to say their versions, so all are asked at once."""
    names = sorted({plan.host for plan in plans if plan.host})
    with ThreadPoolExecutor() as pool:
        found = dict(zip(names, pool.map(_warnings, names), strict=True))
    for plan in plans:
        # A profile may name a program of its own, which is not the one that was asked.
        if plan.host and plan.argv[0] == registry.host(plan.host).program:
            plan.warnings = [*plan.warnings, *found[plan.host]]


def _warnings(host: str) -> list[str]:
    try:
        faults = checks.version_faults(registry.host(host))
    except CommsError:  # a run will give the cause
        return []
    return [f"{each.subject} {each.detail}. {each.next_action}" for each in faults]
