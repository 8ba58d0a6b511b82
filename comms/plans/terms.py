"""What can be said of a plan: whether it can run here, and what it allows."""

import os
import shutil

from comms.hosts.registry import HOSTS
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan


def check_program(plan: Plan) -> None:
    """Looks on this process's PATH, which is the one that a worker started from here gets."""
    program = plan.argv[0]
    if not shutil.which(os.path.join(plan.cwd, program) if "/" in program else program):
        cause = f"The profile {plan.profile} runs {program!r}, which is not a program here."
        fix = "There is no shell: give each word of `command` separately, and check PATH."
        raise CommsError(
            "CONFIG_INVALID",
            cause,
            "Install it, or set `program` to its path." if plan.host else fix,
        )


def length(seconds: float) -> str:
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds % size == 0:
            return f"{seconds / size:g} {unit}"
    return f"{seconds:g} s"


def authority(plan: Plan) -> str:
    if not plan.host:
        files = "takes the write lease" if plan.write else "takes no write lease"
        parts = [f"runs with your rights, unconfined; {files}"]
    else:
        parts = [HOSTS[plan.host].writes if plan.write else "read-only"]
        parts += [f"model {plan.model}" if plan.model else "the host's default model"]
        parts += [] if plan.tools is None else [f"tools {', '.join(plan.tools) or 'none'}"]
    parts.append(f"up to {length(plan.timeout)}")
    parts.append(f"may spawn {', '.join(plan.spawn)}" if plan.spawn else "spawns nothing")
    return "; ".join(parts)
