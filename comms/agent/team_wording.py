"""Workers and tasks, as a model reads them."""

from comms.agent.history import ago
from comms.agent.phrasing import Wording, call
from comms.protocol.inert import one_line
from comms.protocol.task_records import Attempt, Need, Task
from comms.protocol.worker_records import Worker


def worker(record: Worker) -> str:
    facts = [f"id {record.id}", f"generation {record.generation}"]
    if record.task:
        facts.append(f"on {record.task}")
    state = f"{record.state}, started {ago(record.queued_at)}"
    if record.outcome and record.ended_at:
        state = f"{record.outcome} {ago(record.ended_at)}"
    if record.state == "unconfirmed":
        state += ", and some of its processes may be left"
    line = f"{record.name} ({', '.join(facts)}): {state}."
    if record.worktree:
        line += f" Branch {record.worktree.branch}."
    if record.trouble and not record.outcome:
        line += f" {record.trouble.detail}"
    return one_line(f"{line} {record.detail}".rstrip())


def task(record: Task, word: Wording) -> str:
    facts = [record.state, f"revision {record.revision}", f"changed {ago(record.updated_at)}"]
    if record.stage:
        facts.append(f"stage {record.stage}")
    if record.assignee:
        facts.append(f"assignee {record.assignee.name}")
    if record.assignee_gone:
        facts.append("who is gone")
    if record.check:
        facts.append("unchecked" if record.check == "unchecked" else f"check {record.check}")
    if record.verdict:
        facts.append(f"verdict {record.verdict}")
    if record.landed:
        facts.append(f"landed as {record.landed[:10]}")
    if record.terms and record.terms.checkout and record.terms.checkout.target:
        facts.append(f"target {record.terms.checkout.target}")
    if record.scheduled:
        facts.append("scheduled")
    if record.blocked_by:
        facts.append(f"waits for {' '.join(record.blocked_by)}")
    title = "text withheld: its author is not a contact" if record.withheld else record.title
    line = f"{record.id} ({', '.join(facts)}): {title}"
    if record.need and record.need.hint:
        line += f" | {need(record.need, word)}"
    return one_line(line)


def need(record: Need, word: Wording) -> str:
    if record.question and record.question.respond_to:
        how = call("comms_message", respond_to=record.question.respond_to)
        return f"Its worker waits for your answer: {how}"
    return one_line(f"{record.detail} {record.hint.worded(word) if record.hint else ''}").strip()


def how_to_run(task_id: str) -> str:
    return call("comms_task", action="run", id=task_id, profile="PROFILE", worktree=True)


def evidence(record: Task, word: Wording) -> list[str]:
    """What comms found out comes first, and anyone's own words last, where a cut costs least."""
    lines = [task(record, word)]
    lines += [one_line(f"Criterion: {criterion}") for criterion in record.criteria]
    for attempt in record.attempts:
        kind = "Review" if attempt.review else "Attempt"
        stands = attempt.outcome or attempt.state
        lines.append(f"{kind}: {attempt.worker.id}/{attempt.generation}, {stands}")
    if record.work:
        lines += _work(record.work)
    for change in record.history:
        if change.note:
            by = change.by.name if change.by else "a person"
            lines.append(one_line(f"Note on {change.action}, by {by}: {change.note}"))
    if record.description:
        lines.append(f"Description:\n{record.description}")
    if record.report:
        lines.append(f"Its worker's report, which is not evidence:\n{record.report}")
    return lines


def _work(attempt: Attempt) -> list[str]:
    lines = []
    if snapshot := attempt.snapshot:
        lines.append(f"Commit {snapshot.commit[:10]}:\n{snapshot.stat.rstrip() or 'no change'}")
    for command in attempt.commands:
        status = "ran out of time" if command.status is None else f"exit {command.status}"
        lines.append(one_line(f"Ran `{command.line}`: {status}. Log: {command.log}"))
        lines.append(command.tail)
    if attempt.problem:
        lines.append(one_line(f"Problem: {attempt.problem.detail}"))
    return lines
