"""The terms that an order asks for. Only a card sets them: a worker's own spawns inherit."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from comms.plans import profiles, terms
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import Order
from comms.protocol.work_records import Checkout
from comms.protocol.worker_records import Plan, Terms
from comms.system.config import Config

from .runs import Run

ROUNDS = 2
Amount = TypeVar("Amount", int, float)
_OF_A_TASK = ("into", "reviewer", "rounds", "land")
_OF_A_WORKTREE = ("into", "setup", "check", "land")
_OF_A_CARD = (*_OF_A_TASK, "setup", "check", "max_tokens", "max_cost")


def asked(order: Order, plan: Plan, for_task: bool) -> Terms:
    if not for_task and (option := _given(order, _OF_A_TASK)):
        raise CommsError("BAD_INPUT", f"{option} goes with a task.", "Add a task, and run that.")
    if not plan.worktree and (option := _given(order, _OF_A_WORKTREE)):
        raise CommsError("BAD_INPUT", f"{option} needs a worktree.", "Add --worktree.")
    checkout = order.checkout
    if for_task and plan.worktree and checkout and not checkout.target:
        cause = f"{checkout.origin} is on no branch, so the work would have nowhere to land."
        raise CommsError("BAD_INPUT", cause, "Switch to a branch, or give --into BRANCH.")
    if order.land and not (checkout and checkout.checks):
        cause = "Nothing lands by itself unless it has passed a check, and there is none."
        raise CommsError("BAD_INPUT", cause, "Give --check COMMAND, or [work] in .comms.toml.")
    rounds = order.rounds
    if rounds is None:
        rounds = ROUNDS if for_task and (plan.worktree or order.reviewer) else 0
    return Terms(
        checkout=checkout or _bare(plan),
        reviewer=order.reviewer,
        rounds=rounds,
        land=order.land,
        max_tokens=least([order.max_tokens, plan.max_tokens]),
        max_cost=least([order.max_cost, plan.max_cost]),
        together=order.together,
    )


def inherited(order: Order, plan: Plan, parent: Run) -> Terms:
    """The card named the tasks that may be reviewed and may land, and a child's is none of them."""
    above = parent.terms
    checkout = above.checkout
    same = {
        "into": checkout and checkout.target,
        "setup": checkout and list(checkout.setup),
        "check": checkout and list(checkout.checks),
        "rounds": above.rounds,
        "max_tokens": above.max_tokens,
        "max_cost": above.max_cost,
    }
    differing = [name for name in _OF_A_CARD if getattr(order, name) != same.get(name)]
    if option := _given(order, differing):
        cause = f"Only a card sets {option}, and a worker's spawn has none."
        raise CommsError("NOT_ALLOWED", cause, "Leave it out: the first card's terms apply.")
    if not checkout or plan.tree != parent.plan.tree:
        checkout = _bare(plan)
    return Terms(
        checkout=checkout,
        rounds=above.rounds,
        max_tokens=above.max_tokens,
        max_cost=above.max_cost,
        together=order.together,
    )


def reviewer(settings: Config, name: str, cwd: str, origin: str | None = None) -> Plan:
    plan = profiles.resolve(settings, name, cwd, None, profiles.Limits(spawn=[]), origin=origin)
    if plan.write or plan.worktree:
        cause = f"A reviewer only reads, and the profile {name} writes or has its own worktree."
        raise CommsError("BAD_INPUT", cause, "Give one that only reads, such as codex-reviewer.")
    return plan


def check_counted(limits: Terms, plans: Iterable[Plan]) -> None:
    for plan in plans:
        if reason := terms.uncounted(plan, bool(limits.max_tokens), bool(limits.max_cost)):
            cause = f"That limit cannot be enforced: {reason}."
            raise CommsError("NOT_ALLOWED", cause, "Leave the limit out, or use another profile.")


def least(amounts: Iterable[Amount | None]) -> Amount | None:
    return min((amount for amount in amounts if amount), default=None)


def _bare(plan: Plan) -> Checkout | None:
    return Checkout(origin=plan.tree) if plan.worktree else None


def _given(order: Order, names: Sequence[str]) -> str | None:
    """The first of these options that the order has, as it is typed."""
    for name in names:
        if (value := getattr(order, name)) is not None and value is not False:
            return "--" + name.replace("_", "-")
    return None
