"""Set-up for a host that loads what it finds in its own folder, and so needs no installer."""

import contextlib
import functools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from comms.hosts import steps
from comms.hosts.description import Description
from comms.hosts.setting import Setting
from comms.hosts.steps import Finding, Step


@dataclass(frozen=True)
class DropIn:
    host: Description
    root: Path  # the host's own folder
    files: dict[str, str]  # comms' files: their paths from `root`, and their texts
    settings: Sequence[Setting] = ()

    def plan(self, remove: bool) -> list[Step]:
        paths = {self.root / name: text for name, text in self.files.items()}
        if not remove:
            steps.program(self.host)
            changes = [step for setting in self.settings for step in setting.adding()]
            return steps.writing(paths) + changes
        changes = [step for setting in self.settings for step in setting.removing()]
        for path in (*paths, *(setting.receipt for setting in self.settings)):
            if os.path.lexists(path):
                changes.append(Step(f"Delete {path}", functools.partial(self._delete, path)))
        return changes

    def standing(self) -> Finding:
        installed = any(os.path.exists(self.root / name) for name in self.files)
        return steps.standing(self.host, installed, self.plan(remove=False))

    def _delete(self, path: Path) -> None:
        """With the folders that this leaves empty. Whatever else lies in one is the user's."""
        path.unlink()
        with contextlib.suppress(OSError):
            for folder in path.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()


def folder(variable: str, default: str) -> Path:
    """The folder that a variable names, or else the host's default."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def shipped(name: str) -> str:
    """A file of comms/hosts."""
    return resources.files("comms.hosts").joinpath(name).read_text(encoding="utf-8")


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
