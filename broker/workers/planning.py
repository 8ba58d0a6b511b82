"""From an order to the run that it would start. Nothing here changes anything.

A plan is the same whenever the same order is given, so that a person's Yes can be matched to it.
What is new each time, the place of a worktree, is added by `place` after the card.
"""

import os
import time
from collections.abc import Sequence

from comms.hosts import registry
from comms.plans import profiles
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import Conversation, Order
from comms.protocol.records import Draft
from comms.protocol.worker_records import Plan, Terms, Worktree, inside
from comms.system.config import Config
from comms.system.home import Home

from ..mail.post import first_line
from ..server.session import Session
from ..sessions.arrivals import check_name
from . import card_terms, spawning
from .runs import Run, Runs

WORKTREES = "worktrees"  # in the home


def plan(settings: Config, runs: Runs, me: Session, order: Order) -> Plan:
    parent = runs.get(me.id)
    own = conversation(runs, me)
    if order.fork and not own.id:
        cause = "Only an agent has a conversation to fork, and this session is none."
        raise CommsError("NOT_ALLOWED", cause, "Put what the worker must know in its text.")
    found = profiles.resolve(
        settings,
        order.profile,
        os.path.join(me.cwd or "/", order.cwd or ""),
        order.effort,
        profiles.Limits(timeout=order.timeout, write=order.write, tools=order.tools),
        profiles.Choices(order.model, order.skills, order.worktree, own.id if order.fork else None),
        origin=parent.plan.origin if parent else None,
    )
    if order.fork and found.host != own.host:
        cause = f"This conversation is in {own.host}, so a worker in {found.host} cannot fork it."
        raise CommsError("NOT_ALLOWED", cause, f"Use a profile with the host {own.host}.")
    if found.worktree and not found.git:
        cause = f"A worktree needs a Git repository, and {found.cwd} is in none."
        raise CommsError("BAD_INPUT", cause, "Give a folder in one, or run git init and commit.")
    if parent:
        spawning.check_nested(settings, runs, parent, found, order.siblings)
    return found


def first_run(settings: Config, runs: Runs, me: Session, order: Order, for_task: bool) -> Run:
    if order.name is not None:
        check_name(order.name)
    run = _new_run(order, me.id, plan(settings, runs, me, order))
    if order.text or not for_task:
        entitle(run, order.text)
    if parent := runs.get(me.id):
        run.depth = parent.depth + 1
        run.shown = parent.shown
        run.deepest = parent.deepest
        run.terms = card_terms.inherited(order, run.plan, parent)
        return run
    run.shown = spawning.below(settings, run.plan)
    run.deepest = settings.max_depth
    run.terms = card_terms.asked(order, run.plan, for_task)
    if order.reviewer:
        run.reviewer = card_terms.reviewer(settings, order.reviewer, run.plan.cwd)
    card_terms.check_counted(run.terms, run.plans)
    return run


def review_run(settings: Config, work: Run, order: Order) -> Run:
    """The card's reviewer, in the folder of that work."""
    assert work.reviewer
    found = card_terms.reviewer(settings, order.profile, work.plan.cwd, work.plan.origin)
    if not profiles.within(settings, found, work.reviewer):
        raise CommsError("NOT_ALLOWED", f"The profile {order.profile} has changed since the card.")
    run = _new_run(order, work.parent, found)
    run.charter = work.charter
    run.terms = Terms(checkout=work.terms.checkout)
    return run


def _new_run(order: Order, parent: str, found: Plan) -> Run:
    return Run(
        seq=0,
        id=order.id,
        generation=1,
        parent=parent,
        depth=1,
        assignment=order.assignment,
        subject="",
        schema=order.json_schema,
        queued_at=time.time(),
        plan=found,
        shown=[],
        deepest=1,
        siblings=order.siblings,
    )


def entitle(run: Run, text: str) -> None:
    limits.check_draft(Draft(to=run.id, text=text))  # before a person is asked
    run.subject = first_line(text)


def share_limits(batch: Sequence[Run]) -> None:
    """A limit covers all that one card starts, so the lowest that any order has is every one's."""
    tokens = card_terms.least(run.terms.max_tokens for run in batch)
    cost = card_terms.least(run.terms.max_cost for run in batch)
    for run in batch:
        run.terms.max_tokens = tokens
        run.terms.max_cost = cost
        card_terms.check_counted(run.terms, run.plans)


def conversation(runs: Runs, session: Session) -> Conversation:
    if run := runs.get(session.id):
        return Conversation(host=run.plan.host, id=run.context, worker=True, model=run.plan.model)
    if session.agent and session.kind in registry.NAMES:
        return Conversation(host=session.kind, id=session.native or session.id)
    return Conversation()


def place(home: Home, run: Run, base: str) -> None:
    """Move a new run into a worktree of its own. Its supervisor makes that."""
    origin = run.plan.tree
    folder = home / WORKTREES
    if inside(folder, origin):
        folder = f"{origin}.{WORKTREES}"
    path = os.path.join(folder, run.id)
    # Not comms/ID, which Git cannot make beside a branch that is called comms.
    run.worktree = Worktree(path=path, branch=f"comms-{run.id}", origin=origin, base=base)
    moved = {
        "cwd": os.path.normpath(os.path.join(path, os.path.relpath(run.plan.cwd, origin))),
        "tree": path,
        "origin": run.plan.origin or origin,
    }
    run.plan = Plan.load(vars(run.plan) | moved)
