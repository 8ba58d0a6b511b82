"""The card of a spawn: all that its Yes allows."""

import shlex
from collections.abc import Sequence

from comms.plans import terms
from comms.protocol.records import Card

from ..consent.requests import preview
from .runs import Run


def card(runs: Sequence[Run], texts: Sequence[str]) -> Card:
    """Its title is completed with the parent's name when it is shown."""
    kinds: dict[str, list[Run]] = {}
    for run in runs:
        kinds.setdefault(repr((run.plan, run.siblings)), []).append(run)
    first = runs[0]
    shown = Card(id="", title=f"start {len(runs)} workers", yes=_yes(runs), no="Nothing starts.")
    if len(runs) == 1:
        shown.title = f"start the worker {first.plan.profile}"
        shown.subject, shown.preview = first.subject, preview(texts[0])
    else:
        shown.preview = preview("\n".join(f"{n}. {r.subject}" for n, r in enumerate(runs, 1)))
    if len(kinds) == 1:
        shown.command, shown.facts = first.plan.argv, _facts(first)
        if len(runs) > 1:
            shown.title = f"start {len(runs)} {first.plan.profile} workers"
        return shown
    facts = []
    for alike in kinds.values():
        plan = alike[0].plan
        facts.append(("Runs", f"{len(alike)} × {plan.profile}: {shlex.join(plan.argv)}"))
        facts += _facts(alike[0])
    shown.facts = facts
    return shown


def _yes(runs: Sequence[Run]) -> str:
    yes = "They start, each as its contact"
    if len(runs) == 1:
        yes = "It starts, and the two become contacts"
    yes += ". Directions and follow-ups need no further card"
    if any(run.shown for run in runs):
        yes += f", nor do the workers below, in the same folder, to depth {runs[0].deepest}"
    return f"{yes}."


def _facts(run: Run) -> list[tuple[str, str]]:
    plan, place = run.plan, run.plan.cwd
    if plan.worktree:
        place = f"a new worktree of {plan.cwd}, from HEAD, without what is not committed"
    facts = [("In", place), ("May", terms.authority(plan))]
    if plan.fork:
        facts.append(("Knows", "the whole conversation of the agent that starts it"))
    if run.siblings:
        talk = "with the same parent's other workers that may do so too"
        facts.append(("Talks", f"{talk}; so may those below it" if run.shown else talk))
    for below in run.shown:
        may = terms.authority(below, as_profile=True)
        facts.append(("Below", f"{below.profile}: {shlex.join(below.argv)} ({may})"))
    return facts + [("Note", warning) for warning in plan.warnings]
