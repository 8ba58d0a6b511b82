"""The card of a spawn or a run: all that its Yes allows. The work, place and rights come first."""

import shlex
from collections.abc import Sequence

from comms.hosts import registry
from comms.plans import terms
from comms.protocol import durations
from comms.protocol.inert import tail
from comms.protocol.records import Card
from comms.protocol.worker_records import Terms
from comms.work import card as checkout_card

from ..consent.requests import preview
from .charters import PATIENCE_SECONDS
from .runs import Run

Facts = list[tuple[str, str]]
_PLACE_CHARS = 52  # so that the whole line fits in a host's dialog


def card(runs: Sequence[Run], texts: Sequence[str], tasks: int = 0) -> Card:
    """With `tasks`, that many are each to get a worker like the one run."""
    kinds: dict[str, list[Run]] = {}
    for run in runs:
        kinds.setdefault(repr((run.plan, run.terms, run.siblings)), []).append(run)
    first = runs[0]
    shown = Card(id="", title=f"start {len(runs)} workers", yes=_yes(runs), no="Nothing starts.")
    if len(runs) == 1:
        shown.title = f"start the worker {first.plan.profile}"
        shown.subject = first.subject
        shown.preview = preview(texts[0])
    else:
        shown.preview = preview("\n".join(f"{n}. {r.subject}" for n, r in enumerate(runs, 1)))
    facts: Facts = []
    if len(kinds) == 1:
        shown.command = first.plan.argv
        shown.gist = _gist(first, "; ".join(run.subject for run in runs))
        facts = _facts(first)
        if len(runs) > 1:
            shown.title = f"start {len(runs)} {first.plan.profile} workers"
    else:
        for alike in kinds.values():
            plan = alike[0].plan
            facts.append(("Runs", f"{len(alike)} × {plan.profile}: {shlex.join(plan.argv)}"))
            facts += _facts(alike[0])
    warnings = dict.fromkeys(filter(None, map(_warning, runs)))
    shown.facts = [("Warning", warning) for warning in warnings] + facts
    if tasks:
        shown.facts = [*shown.facts, *_course(first), _most(first, tasks)]
    elif limits := _limits(runs):
        shown.facts = [*shown.facts, ("At most", limits)]
    return shown


def _yes(runs: Sequence[Run]) -> str:
    yes = "They start, each as its contact"
    if len(runs) == 1:
        yes = "It starts, and the two become contacts"
    yes += ". Directions and follow-ups need no further card"
    if any(run.shown for run in runs):
        yes += f", nor do the workers below, in the same folder, to depth {runs[0].deepest}"
    return f"{yes}."


def _warning(run: Run) -> str:
    checkout = run.terms.checkout
    return checkout_card.warning(checkout, _is_confined(run)) if checkout else ""


def _is_confined(run: Run) -> bool:
    """Whether the fence is on for all that could come to run in a worktree under it."""
    plans = run.plans if run.plan.worktree else run.shown
    return all(plan.confine for plan in plans)


def _gist(run: Run, work: str) -> list[str]:
    """The card in three lines, or nothing if a person has to see more than they would hold."""
    plan = run.plan
    checkout = run.terms.checkout
    more = [run.shown, run.reviewer, run.siblings, plan.warnings, plan.servers]
    if checkout:
        more += [checkout.setup, checkout.checks, checkout.included, _warning(run)]
    if any(more):
        return []
    place = "In a new worktree of" if plan.worktree else "In"
    rights = f"Runs: {shlex.join(plan.argv)}"
    if plan.host:
        may = "may edit files and run commands" if plan.write else "may only read"
        who = "A fork of this chat" if plan.fork else registry.host(plan.host).title
        rights = f"{who} {may}, for up to {durations.as_limit(plan.timeout)}"
    return [work, f"{place} {tail(plan.cwd, _PLACE_CHARS)}", rights]


def _facts(run: Run) -> Facts:
    plan = run.plan
    place = plan.cwd
    if plan.worktree:
        place = f"a new worktree of {plan.cwd}, without what is not committed"
    facts = [("In", place), ("May", terms.authority(plan))]
    if run.terms.checkout:
        facts += checkout_card.facts(run.terms.checkout, _is_confined(run))
    if plan.fork:
        facts.append(("Knows", "the whole conversation of the agent that starts it"))
    if run.siblings:
        talk = "with the same parent's other workers that may do so too"
        facts.append(("Talks", f"{talk}; so may those below it" if run.shown else talk))
    for below in run.shown:
        may = terms.authority(below, as_profile=True)
        facts.append(("Below", f"{below.profile}: {shlex.join(below.argv)} ({may})"))
    return facts + [("Note", warning) for warning in plan.warnings]


def _course(run: Run) -> Facts:
    """What happens to a task after its worker, with nobody there."""
    facts = []
    checkout = run.terms.checkout
    if reviewer := run.reviewer:
        name = (
            reviewer.profile
            if reviewer.host
            else f"{reviewer.profile}: {shlex.join(reviewer.argv)}"
        )
        facts.append(("Review", f"by {name} ({terms.authority(reviewer)})"))
    if (rounds := run.terms.rounds) and (run.plan.worktree or run.reviewer):
        times = "once" if rounds == 1 else f"up to {rounds} times"
        causes = ["a failed check", "a conflict"] if run.plan.worktree else []
        if run.reviewer:
            causes.append("a rejection")
        why = " or ".join(filter(None, [", ".join(causes[:-1]), causes[-1]]))
        facts.append(("Rounds", f"{why} goes back, {times}"))
    if checkout and checkout.target and run.plan.worktree:
        lands = "what you accept lands there"
        if run.terms.land:
            lands = "what passes lands there without asking you"
        facts.append(("Target", f"{checkout.target}; {lands}"))
        if checkout.behind:  # as a branch that is left from an earlier night would be
            commits = "1 commit" if checkout.behind == 1 else f"{checkout.behind:,} commits"
            lacks = f"At the run's start, {checkout.target} lacks {commits} of your checkout."
            facts.append(("Note", lacks))
    if any(plan.host for plan in run.plans):
        facts.append(
            ("Waits", f"up to {durations.as_limit(PATIENCE_SECONDS)} for a usage limit to pass")
        )
    return facts


def _most(run: Run, tasks: int) -> tuple[str, str]:
    count = tasks * (run.terms.rounds + 1)
    most = "1 attempt" if count == 1 else f"{count} attempts"
    most += f" of {durations.as_limit(run.plan.timeout)}"
    if run.reviewer:
        most += ", each with a review"
    if limits := _limits([run]):
        most = f"{limits}; {most}"
    elif any(plan.host for plan in run.plans):
        most += "; no limit on tokens or cost"
    return "At most", most


def _limits(runs: Sequence[Run]) -> str:
    if not (said := _amounts(runs[0].terms)):
        return ""
    hosts = dict.fromkeys(plan.host for run in runs for plan in run.plans if plan.host)
    late = [host.title for host in map(registry.host, hosts) if host.usage == "turn"]
    if late:
        return f"{said} in all, though {' and '.join(late)} can overrun that by a whole turn"
    return f"{said} in all"


def _amounts(limits: Terms) -> str:
    said = []
    if limits.max_tokens:
        said.append(f"{limits.max_tokens:,} tokens")
    if limits.max_cost:
        said.append(f"${limits.max_cost:,.2f}")
    return " or ".join(said)
