"""Set-up for a host that loads what it finds in its own folder, and so needs no installer.

Its setup.py has a function `drop_in`, which gives its `DropIn`.
"""

import contextlib
import functools
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from comms.hosts import registry, steps
from comms.hosts.description import Description
from comms.hosts.setting import Setting
from comms.hosts.steps import Finding, SetupStep


@dataclass(frozen=True)
class DropIn:
    host: Description
    root: Path  # the host's own folder
    files: dict[str, str]  # comms' files: their paths from `root`, and their texts
    settings: Sequence[Setting] = ()

    def plan(self, remove: bool) -> list[SetupStep]:
        paths = {self.root / name: text for name, text in self.files.items()}
        if not remove:
            steps.program(self.host)
            changes = [step for setting in self.settings for step in setting.adding()]
            return steps.writing(paths) + changes
        changes = [step for setting in self.settings for step in setting.removing()]
        for path in (*paths, *(setting.receipt for setting in self.settings)):
            if os.path.lexists(path) and not self._is_shared(path):
                changes.append(SetupStep(f"Delete {path}", functools.partial(self._delete, path)))
        return changes

    def standing(self) -> Finding:
        return steps.standing(self.host, self.is_installed(), self.plan(remove=False))

    def is_installed(self) -> bool:
        """A skill does not count, since it may be there for another host."""
        return any(os.path.exists(self.root / name) for name in self.files if not _is_skill(name))

    def _is_shared(self, path: Path) -> bool:
        """Whether it is another host's too, as when two link their skills to one folder."""
        for host in registry.hosts():
            make = getattr(host.part("setup"), "drop_in", None)
            if host is self.host or not make or not (other := make()).is_installed():
                continue
            if any((other.root / name).resolve() == path.resolve() for name in other.files):
                return True
        return False

    def _delete(self, path: Path) -> None:
        """With the folders that this leaves empty. Whatever else lies in one is the user's."""
        path.unlink()
        with contextlib.suppress(OSError):
            for folder in path.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()


def _is_skill(name: str) -> bool:
    return name.endswith("/SKILL.md")


def folder(variable: str, default: str) -> Path:
    """The folder that a variable names, or else the host's default."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or default)))


def as_json(value: object) -> str:
    return json.dumps(value, indent=2) + "\n"
