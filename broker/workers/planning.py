"""From an order to the run that it would start. Nothing here changes anything.

A plan is the same whenever the same order is given, so that a person's Yes can be matched to it.
What is new each time, the place of a worktree, is added by `place` after the card.
"""

import os
import time

from comms.hosts import registry
from comms.plans import profiles
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import Conversation, Order
from comms.protocol.records import Draft
from comms.protocol.worker_records import Plan, Worktree, inside
from comms.system.config import Config
from comms.system.home import Home

from ..mail.post import first_line
from ..server.session import Session
from ..sessions.arrivals import check_name
from . import spawning
from .runs import Run, Runs

WORKTREES = "worktrees"  # in the home


def first_run(settings: Config, runs: Runs, me: Session, order: Order) -> Run:
    limits.check_draft(Draft(to=order.id, text=order.text))  # before a person is asked
    if order.name is not None:
        check_name(order.name)
    parent = runs.get(me.id)
    own = conversation(runs, me)
    if order.fork and not own.id:
        cause = "Only an agent has a conversation to fork, and this session is none."
        raise CommsError("NOT_ALLOWED", cause, "Put what the worker must know in its text.")
    plan = profiles.resolve(
        settings,
        order.profile,
        os.path.join(me.cwd or "/", order.cwd or ""),
        order.effort,
        profiles.Limits(timeout=order.timeout, write=order.write, tools=order.tools),
        profiles.Choices(order.model, order.skills, order.worktree, own.id if order.fork else None),
        origin=parent.plan.origin if parent else None,
    )
    if order.fork and plan.host != own.host:
        cause = f"This conversation is in {own.host}, so a worker in {plan.host} cannot fork it."
        raise CommsError("NOT_ALLOWED", cause, f"Use a profile with the host {own.host}.")
    if plan.worktree and not plan.git:
        cause = f"A worktree needs a Git repository, and {plan.cwd} is in none."
        raise CommsError("BAD_INPUT", cause, "Give a folder in one, or run git init and commit.")
    if parent:
        spawning.check_nested(settings, runs, parent, plan, order.siblings)
    return Run(
        seq=0,
        id=order.id,
        generation=1,
        parent=me.id,
        depth=parent.depth + 1 if parent else 1,
        assignment=order.assignment,
        subject=first_line(order.text),
        schema=order.json_schema,
        queued_at=time.time(),
        plan=plan,
        shown=parent.shown if parent else spawning.below(settings, plan),
        deepest=parent.deepest if parent else settings.max_depth,
        siblings=order.siblings,
    )


def conversation(runs: Runs, session: Session) -> Conversation:
    if run := runs.get(session.id):
        return Conversation(host=run.plan.host, id=run.context, model=run.plan.model)
    if session.agent and session.kind in registry.NAMES:
        return Conversation(host=session.kind, id=session.native or session.id)
    return Conversation()


def place(home: Home, run: Run, base: str) -> None:
    """Move a new run into a worktree of its own. Its spawner makes that."""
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
