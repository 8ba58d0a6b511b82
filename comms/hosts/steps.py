"""What `comms setup` and `comms doctor` need from a host's setup.py, and what those share.

Set-up is planned before anything is done, so that a preview shows exactly the steps that --apply
takes, and an empty plan means that nothing is missing.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Protocol

from comms.hosts import registry
from comms.hosts.description import Description
from comms.protocol.errors import CommsError
from comms.system import durable
from comms.system.home import Home

_PATIENCE = 120


@dataclass(frozen=True)
class SetupStep:
    """One change. `says` is an order, such as "Write /a/b": it reads well before and after."""

    says: str
    do: Callable[[], object]  # may raise CommsError or OSError
    settings: Path | None = None  # the user's own file that it changes, if any
    by_hand: str = ""  # the same change, as an order to a person who has to edit that file


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    next_action: str = ""
    tried: bool = True  # or else nothing is known to be wrong, and nothing to work


class Setup(Protocol):
    """A host's setup.py. Neither function changes anything."""

    def plan(self, home: Home, remove: bool) -> list[SetupStep]:
        """Empty if nothing would change."""

    def check(self, home: Home) -> list[Finding]:
        """Called only if the host's program is on PATH. The first is a `standing`."""


def setup_of(host: str) -> Setup:
    found: Setup = registry.host(host).part("setup")
    return found


def take(step: SetupStep, plan: list[SetupStep]) -> None:
    """Do one step of a plan. Settings are checked first: some installers only warn about them."""
    if step.settings and not _writable(step.settings):
        remaining = plan[plan.index(step) :]
        orders = [each.by_hand for each in remaining if each.settings == step.settings]
        cause = "\n".join([f"{step.settings} is read-only.", *dict.fromkeys(filter(None, orders))])
        fix = "Make that change where the file comes from, then run this again."
        raise CommsError("SETUP_FAILED", cause, fix)
    try:
        step.do()
    except OSError as error:
        raise CommsError("SETUP_FAILED", f"{step.says}: {error.strerror or error}.") from None


def _writable(path: Path) -> bool:
    """Settings are often a link into a folder that a dotfile manager keeps read-only.

    They are saved by replacing the file, so its folder counts too.
    """
    real = Path(os.path.realpath(path))
    folder = next(parent for parent in real.parents if os.path.exists(parent))
    if os.path.exists(real) and not os.access(real, os.W_OK):
        return False
    return os.access(folder, os.W_OK)


def shipped(name: str) -> str:
    """A file of comms/hosts."""
    return resources.files("comms.hosts").joinpath(name).read_text(encoding="utf-8")


def skills(folder: str = "skills") -> dict[str, str]:
    """comms' skills: their paths under that folder of a host's, and their texts."""
    return {
        f"{folder}/comms/SKILL.md": shipped("SKILL.md"),
        f"{folder}/comms-delegating/SKILL.md": shipped("DELEGATING.md"),
    }


def holds(path: Path, text: str) -> bool:
    return os.access(path, os.R_OK) and path.read_bytes() == text.encode()


def writing(files: dict[Path, str]) -> list[SetupStep]:
    """A step for each of comms' own files that is missing or different."""
    stale = {path: text for path, text in files.items() if not holds(path, text)}
    return [
        SetupStep(f"Write {path}", functools.partial(_write, path, text))
        for path, text in stale.items()
    ]


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    durable.write(path, text.encode(), 0o644)


def standing(host: Description, installed: bool, missing: list[SetupStep]) -> Finding:
    """A host that was never set up is no failure. One that was half set up is."""
    version, apply = version_of(host), f"comms setup {host.name} --apply"
    if not installed:
        return Finding(host.title, True, f"{version}, not set up: {apply}", tried=False)
    if missing:
        detail = f"{version}, set-up incomplete or out of date"
        return Finding(host.title, False, detail, f"Run {apply}.")
    return Finding(host.title, True, f"{version}, set up")


def program(host: Description) -> str:
    if not (path := shutil.which(host.program)):
        fix = f"Install {host.title}, or add its folder to PATH."
        raise CommsError("SETUP_FAILED", f"There is no {host.program} on PATH.", fix)
    return path


def version_of(host: Description) -> str:
    """Such as "version 1.2.3"."""
    return f"version {version_number(host.name) or 'unknown'}"


@functools.cache
def version_number(name: str, other_program: str = "") -> str:
    """What the host's program says of itself. Empty if that holds no number."""
    host = registry.host(name)
    if other_program:
        host = Description(**{**vars(host), "program": other_program})
    with tempfile.TemporaryDirectory() as scratch:  # even for this, hosts write files
        elsewhere = dict.fromkeys(("TMPDIR", *host.scratch_variables), scratch)
        found = re.search(r"\d+(\.\d+)+", run_host(host, "--version", **elsewhere))
    return found[0] if found else ""


def run_host(host: Description, *args: str, **variables: str) -> str:
    """Run one of a host's own commands, such as its installer, and return what it printed."""
    command = " ".join((host.program, *args))
    try:
        done = subprocess.run(
            [program(host), *args],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PATIENCE,
        )
    except subprocess.TimeoutExpired:
        raise CommsError("SETUP_FAILED", f"{command} did not end in {_PATIENCE} s.") from None
    except OSError as error:
        raise CommsError("SETUP_FAILED", f"Cannot run {command}: {error.strerror}.") from None
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip())[-600:]
        raise CommsError("SETUP_FAILED", f"{command} failed: {said}")
    return done.stdout
