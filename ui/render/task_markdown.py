"""A task as Markdown, fit for a pull request's body. What anybody wrote stays text."""

from __future__ import annotations

from comms.protocol.task_records import Task

from . import task_cards
from .chat import fenced, literal


def document(task: Task) -> str:
    blocks = [f"## {literal(task.title)}"]
    if task.description:
        blocks.append(fenced(task.description))
    if task.criteria:
        blocks += ["### Criteria", "\n".join(f"- {literal(each)}" for each in task.criteria)]
    if task.report:
        blocks += ["### Report", fenced(task.report)]
    work = task.work
    if work and work.snapshot:
        blocks += ["### Change", fenced(work.snapshot.stat or "No change.")]
    if work and work.check:
        ran = [f"- {literal(task_cards.outcome(command))}" for command in work.commands]
        blocks += ["### Checks", "\n".join(ran) or task_cards.NO_CHECK[work.check]]
    if work and work.verdict:
        blocks += ["### Review", f"Verdict: {work.verdict}."]
        if work.verdict_note:
            blocks.append(fenced(work.verdict_note))
    if work and work.problem:
        blocks += ["### Problem", fenced(work.problem.detail)]
    facts = [f"Task {task.id}", task_cards.state(task), task_cards.cost(task)]
    if commit := task.landed or task.commit:
        facts.insert(2, f"commit {commit[:10]}")
    blocks.append(literal(" · ".join(filter(None, facts))))
    return "\n\n".join(blocks) + "\n"
