"""Workers and tasks, as a model reads them."""

from comms.agent.history import ago
from comms.agent.phrasing import Wording
from comms.protocol.inert import one_line
from comms.protocol.task_records import Task
from comms.protocol.worker_records import Worker


def worker(record: Worker) -> str:
    facts = [f"id {record.id}", f"generation {record.generation}"]
    if record.task:
        facts.append(f"on {record.task}")
    state = f"{record.state}, started {ago(record.queued_at)}"
    if record.outcome and record.ended_at:
        state = f"{record.outcome}, {record.state}, ended {ago(record.ended_at)}"
    line = f"{record.name} ({', '.join(facts)}): {state}."
    if record.worktree:
        line += f" Branch {record.worktree.branch}."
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
        facts.append(f"check {record.check}")
    if record.verdict:
        facts.append(f"verdict {record.verdict}")
    if record.scheduled:
        facts.append("scheduled")
    if record.blocked_by:
        facts.append(f"waits for {' '.join(record.blocked_by)}")
    title = "text withheld: its author is not a contact" if record.withheld else record.title
    line = f"{record.id} ({', '.join(facts)}): {title}"
    if record.need and record.need.hint:
        line += f" | {record.need.detail} {record.need.hint.worded(word)}"
    return one_line(line)
