"""What `comms setup` and `comms doctor` need from a host's module, and what they share."""

import importlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, cast

from comms.protocol.errors import CommsError
from comms.system.home import Home

HOSTS = {"pi": "Pi", "claude": "Claude Code", "codex": "Codex"}  # program: name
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
    """The module `setup_HOST`. Neither function changes anything."""

    def plan(self, home: Home, remove: bool) -> list[Step]:
        """Empty if nothing would change."""

    def check(self, home: Home) -> list[Finding]:
        """Called only if the host's program is on PATH."""


def setup_of(host: str) -> Setup:
    return cast(Setup, importlib.import_module(f"comms.hosts.{host}.setup"))


def program(host: str) -> str:
    if not (path := shutil.which(host)):
        fix = f"Install {HOSTS[host]}, or add its folder to PATH."
        raise CommsError("SETUP_FAILED", f"There is no {host} on PATH.", fix)
    return path


def version_of(host: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:  # even for this, Codex and Node write files
        words = run_host(host, "--version", CODEX_HOME=scratch, TMPDIR=scratch).split()
    return f"version {next((word for word in words if word[0].isdigit()), 'unknown')}"


def run_host(host: str, *args: str, **variables: str) -> str:
    """Run one of a host's own commands, such as its installer, and return what it printed."""
    command = " ".join((host, *args))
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
