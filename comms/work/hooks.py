"""What an ordinary `git commit` would do in the person's checkout: its hooks and its signature."""

import os
from typing import NamedTuple

from comms.work import layout
from comms.work.git import Git

OF_A_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
_FALSE = ("false", "no", "off", "0")


class Hooks(NamedTuple):
    folder: str
    relative: bool  # its setting would name another folder in a worktree
    names: list[str]
    signs: bool


def of(git: Git) -> Hooks:
    settings = git.config(r"^(core\.hookspath|commit\.gpgsign|hook\..+\.event)$")
    last = dict(settings)
    named = os.path.expanduser(last.get("core.hookspath", ""))
    folder = os.path.join(git.folder, named or f"{layout.common(git.folder)}/hooks")
    names = [name for name in OF_A_COMMIT if os.access(f"{folder}/{name}", os.X_OK)]
    for key, event in settings:  # a newer Git also runs those that its config names
        if key.startswith("hook.") and event in OF_A_COMMIT:
            names.append(f"{event} ({key.removeprefix('hook.').removesuffix('.event')})")
    signs = last.get("commit.gpgsign", "false").lower() not in _FALSE
    return Hooks(folder, bool(named) and not os.path.isabs(named), names, signs)
