"""Named skills. A worker gets each one's SKILL.md in its briefing, so any host can use it."""

import os

from comms.hosts.registry import drivers
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan

SKILL_BYTES = 128 << 10
_SHARED = ".agents/skills"  # where several hosts look


def read(plan: Plan) -> list[tuple[str, str]]:
    """The folder and text of each of the plan's skills. It uses this process's environment."""
    if not plan.skills:
        return []
    folders = _folders(plan)
    return [_read(name, folders) for name in plan.skills]


def _folders(plan: Plan) -> list[str]:
    """The project's before the user's. A worktree lacks the skills that are not committed."""
    driver = drivers()[plan.host or ""]
    roots = dict.fromkeys([plan.cwd, plan.tree, plan.origin or plan.tree])
    places = (*driver.project_skills, _SHARED)
    in_project = [os.path.join(root, place) for root in roots for place in places]
    return [*in_project, *driver.user_skills(), os.path.expanduser(f"~/{_SHARED}")]


def _read(name: str, folders: list[str]) -> tuple[str, str]:
    for folder in folders:
        path = os.path.join(folder, name, "SKILL.md")
        if not os.path.isfile(path):
            continue
        try:
            with open(path, encoding="utf-8-sig") as file:
                text = file.read(SKILL_BYTES + 1)
        except OSError as error:
            raise CommsError("BAD_INPUT", f"{path} cannot be read: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise CommsError("BAD_INPUT", f"{path} is not UTF-8.", "Save it as UTF-8.") from None
        if len(text) > SKILL_BYTES:
            cause = f"{path} is over the limit of {SKILL_BYTES >> 10} KiB."
            raise CommsError("TOO_LARGE", cause, "Move its details to files that it names.")
        return os.path.dirname(path), text
    cause = f"There is no skill {name}: no {name}/SKILL.md in {', '.join(folders)}."
    raise CommsError("BAD_INPUT", cause, "Give the name of a skill's folder.")
