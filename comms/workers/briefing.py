"""What a supervisor says to a worker's model in comms' own words.

Each text starts with a mark in brackets. The supervisor knows by it that the host has taken the
text in, and it keeps an assignment from being read as a slash command.
"""

from comms.plans import skills, terms
from comms.protocol.records import Message
from comms.protocol.worker_records import Job

_REPORT = (
    "Make it a short report that stands alone: the answer or what you changed, how you checked it,"
    " and what is left undone or uncertain."
)


def assignment(job: Job, message: Message) -> str:
    sender = message.sender.id
    source = f"your parent, the peer {sender}"
    if job.parent and sender != job.parent:
        source = f"a person, as the peer {sender}"
    lines = [
        f"[{message.respond_to}] You are a worker, with no person to ask. This assignment is from"
        f" {source}. Your final message is sent to it as the result.",
        f"That message must be only JSON that fits: {job.schema}" if job.schema else _REPORT,
        f"You have {terms.length(job.plan.timeout)}.",
    ]
    if job.plan.spawn:
        lines.append(f"You may spawn these worker profiles: {', '.join(job.plan.spawn)}.")
    if job.siblings:
        others = ", ".join(f"{sibling.name} (id {sibling.id})" for sibling in job.siblings)
        lines.append(f"You may message the workers beside you: {others}.")
    if not job.context:  # a conversation that goes on has all this already
        lines += _introduction(job)
    return "\n".join([*lines, "", message.text])


def _introduction(job: Job) -> list[str]:
    plan, lines = job.plan, []
    if plan.fork:
        lines.append(
            "The conversation so far is a copy of your parent's. You are not that agent: do not go"
            " on with its work, and do only this assignment."
        )
    if job.worktree:
        lines.append(
            f"You work in {plan.cwd}, a Git worktree of your own on the branch"
            f" {job.worktree.branch}. Change nothing in {job.worktree.origin}, and stay on that"
            " branch. What you leave uncommitted is committed for you."
        )
    if plan.instructions:
        lines.append(plan.instructions)
    for folder, text in skills.read(plan):
        lines += ["", f"Follow this skill, whose files are in {folder}:", text.strip()]
    if plan.skills:
        lines += ["", "The assignment:"]
    return lines


def correction(mark: str, fault: str) -> str:
    return (
        f"{mark} Your final message does not fit the schema. {fault}\n"
        "Send the whole result again, as JSON only."
    )


def time_warning(mark: str, seconds: float) -> str:
    return (
        f"{mark} You will be stopped in {terms.length(round(seconds))}. Start nothing new. Send"
        " your whole final message now, and say in it what is unfinished."
    )
