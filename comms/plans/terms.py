"""What can be said of a plan: whether it can run here, and what it allows."""

import os
import shutil

from comms.hosts import registry
from comms.hosts.headless import Driver, Failure
from comms.hosts.registry import drivers
from comms.plans import skills
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan


def has_program(plan: Plan) -> bool:
    """Looks on this process's PATH, which is the one that a worker started from here gets."""
    program = plan.argv[0]
    return bool(shutil.which(os.path.join(plan.cwd, program) if "/" in program else program))


def check_runnable(plan: Plan) -> None:
    """What the broker cannot know, since it depends on the spawner's environment."""
    if not has_program(plan):
        cause = f"The profile {plan.profile} runs {plan.argv[0]!r}, which is not a program here."
        fix = "There is no shell: give each word of `command` separately, and check PATH."
        if plan.host:
            fix = "Install it, or set `program` to its path."
        raise CommsError("CONFIG_INVALID", cause, fix)
    skills.read(plan)
    if plan.host and plan.servers:
        _check_servers(plan, drivers()[plan.host])


def _check_servers(plan: Plan, driver: type[Driver]) -> None:
    try:
        known = driver.user_servers(plan)
    except Failure as failure:
        raise CommsError("CONFIG_INVALID", failure.said, "Mend that file.") from None
    if missing := [name for name in plan.servers if name not in known]:
        cause = (
            f"The profile {plan.profile} lends {', '.join(missing)}, but your {driver.title}"
            f" settings have no such MCP server (they have: {', '.join(known) or 'none'})."
        )
        raise CommsError("CONFIG_INVALID", cause, f"Add it in {driver.title}, or mend `servers`.")


def model_of(host: str, conversation: str) -> str | None:
    """The model that a conversation last used, by the host's own records on this machine."""
    try:
        return drivers()[host].model_of(conversation)
    except OSError:
        return None


def screen(plan: Plan, conversation: str | None) -> list[str]:
    """The command that opens the host's own screen on a worker's conversation, in `plan.cwd`."""
    if not plan.host:
        cause = f"{plan.profile} is a command, so it has no conversation to take over."
    elif not (host := registry.host(plan.host)).resume:
        cause = f"{host.title} cannot open its screen on a worker's conversation."
    elif not conversation:
        cause = f"{host.title} has saved no conversation of this worker."
    else:
        return [plan.argv[0], *(word.format(conversation) for word in host.resume)]
    raise CommsError("WORKER_STATE", cause, f"Work on its files yourself, in {plan.cwd}.")


def uncounted(plan: Plan, tokens: bool, cost: bool) -> str | None:
    """Why a limit on its tokens or its cost could not be enforced, if so: a clause."""
    if not plan.host:
        return f"{plan.profile} is a command, which reports no usage" if tokens or cost else None
    host = registry.host(plan.host)
    if tokens and host.usage == "none":
        return f"{host.title} reports no tokens"
    if cost and not host.reports_cost:
        return f"{host.title} reports no cost"
    return None


def models(plan: Plan) -> str:
    """The models that a spawn can pick from."""
    if plan.models is None and plan.model is None:
        return "any model"
    default = plan.model or "its host's default"
    return " or ".join(dict.fromkeys([default, *(plan.models or ())]))


def authority(plan: Plan, as_profile: bool = False) -> str:
    """What a worker with this plan may do; `as_profile`, what a spawn may still choose.

    Of one worker it leaves out what goes without saying, so that its card stays short.
    """
    if plan.host:
        parts = [drivers()[plan.host].writes if plan.write else "read-only"]
        if as_profile or plan.model:
            parts.append(_model(plan, as_profile))
    else:
        fenced = plan.worktree and plan.confine  # the card says first if no fence works
        parts = ["runs with your rights" if fenced else "runs with your rights, unconfined"]
        if not plan.worktree:
            parts.append("takes the write lease" if plan.write else "takes no write lease")
    if plan.tools is not None and (as_profile or not _has_usual_tools(plan)):
        parts.append(f"tools {', '.join(plan.tools) or 'none'}")
    if plan.servers:
        parts.append(f"your MCP servers {', '.join(plan.servers)}, with all that their tools do")
    if plan.skills:
        parts.append(f"skills {', '.join(plan.skills)}")
    if plan.worktree and as_profile:
        parts.append("in its own worktree")
    parts.append(f"up to {durations.as_limit(plan.timeout)}")
    if plan.spawn:
        parts.append(f"may spawn {', '.join(plan.spawn)}")
    elif as_profile:
        parts.append("spawns nothing")
    return "; ".join(parts)


def _has_usual_tools(plan: Plan) -> bool:
    driver = drivers()[plan.host or ""]
    return plan.tools == [*driver.reading, *(driver.writing if plan.write else ())]


def _model(plan: Plan, as_profile: bool) -> str:
    if as_profile and plan.inherits:
        return f"its parent's model, or else {models(plan)}"
    if as_profile and (plan.models or not plan.model):
        return models(plan)
    return f"model {plan.model}"
