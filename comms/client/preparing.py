"""Completing an order with what only the spawner's side can know, before any card is drawn."""

import asyncio
import os

from comms.client.link import Link
from comms.plans import terms
from comms.protocol.errors import CommsError
from comms.protocol.operations.workers import GetConversation, Order, PlanWorker
from comms.protocol.worker_records import INHERIT, Plan


async def completed(link: Link, given: Order, own_model: str | None, for_task: bool) -> Order:
    """With its IDs, the model to inherit, and what its checkout holds. It must be able to run."""
    order, plan = await planned(link, given, own_model)
    if order.reviewer:
        await planned(link, Order(profile=order.reviewer, cwd=plan.cwd), None)
    if not plan.git or not (plan.worktree or plan.spawn):
        return order
    is_nested = (await link.request(GetConversation())).worker
    try:
        await asyncio.to_thread(_survey, order, plan, is_nested, for_task)
    except CommsError as error:
        if plan.worktree or error.code != "GIT_FAILED":  # or else only a child might need Git
            raise
    return order


async def planned(link: Link, given: Order, own_model: str | None) -> tuple[Order, Plan]:
    order = given.but(id=f"w-{os.urandom(4).hex()}", assignment=link.calls.new_id())
    insists = order.model == INHERIT
    if insists:
        order.model = None
    plan = await link.request(PlanWorker(**vars(order)))
    if insists or plan.inherits:
        order.model = await _model_to_inherit(link, plan, own_model, insists)
        plan = await link.request(PlanWorker(**vars(order)))
    terms.check_runnable(plan)
    return order, plan


def _survey(order: Order, plan: Plan, is_nested: bool, for_task: bool) -> None:
    """A worker's own spawn inherits the checkout, and starts from its parent's folder."""
    from comms.work import survey

    target = None
    if not is_nested:
        checkout = survey.survey(plan.cwd, into=order.into, setup=order.setup, checks=order.check)
        order.checkout = checkout
        target = checkout.target if for_task else None
        if order.land and checkout.checks:
            survey.try_signature(checkout)
    if plan.worktree:
        order.base = survey.start(plan.cwd, target)


async def _model_to_inherit(
    link: Link, plan: Plan, own_model: str | None, insists: bool
) -> str | None:
    own = await link.request(GetConversation())
    model = None
    if plan.host and own.host == plan.host:
        model = own.model or own_model
        if not model and own.id:
            model = terms.model_of(plan.host, own.id)
    if insists and not model:
        cause = f"This session has no model that {plan.profile} could inherit."
        fix = "Only an agent in the same host has one. Give the model's name."
        raise CommsError("NOT_ALLOWED", cause, fix)
    return model
