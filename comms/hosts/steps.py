"""What `comms setup` and `comms doctor` need from a host's module, and what they share."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from comms.hosts import registry
from comms.hosts.description import Description
from comms.protocol.errors import CommsError
from comms.system.home import Home

HOSTS = {host.name: host.title for host in registry.hosts()}
_PATIENCE = 120


@dataclass(frozen=True)
class Step:
    """One change. `says` is an order, such as "Write /a/b": it reads well before and after."""

    says: str
    do: Callable[[], object]  # may raise CommsError or OSError


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str
    next_action: str = ""


class Setup(Protocol):
    """A host's setup.py. Neither function changes anything."""

    def plan(self, home: Home, remove: bool) -> list[Step]:
        """Empty if nothing would change."""

    def check(self, home: Home) -> list[Finding]:
        """Called only if the host's program is on PATH."""


def setup_of(host: str) -> Setup:
    found: Setup = registry.host(host).part("setup")
    return found


def program(host: Description) -> str:
    if not (path := shutil.which(host.program)):
        fix = f"Install {host.title}, or add its folder to PATH."
        raise CommsError("SETUP_FAILED", f"There is no {host.program} on PATH.", fix)
    return path


def version_of(host: Description) -> str:
    with tempfile.TemporaryDirectory() as scratch:  # even for this, hosts write files
        elsewhere = dict.fromkeys(("TMPDIR", *host.scratch_variables), scratch)
        words = run_host(host, "--version", **elsewhere).split()
    return f"version {next((word for word in words if word[0].isdigit()), 'unknown')}"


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
    if done.returncode:
        said = (done.stderr.strip() or done.stdout.strip())[-600:]
        raise CommsError("SETUP_FAILED", f"{command} failed: {said}")
    return done.stdout
