"""Starting supervisors. A client does this, so that a worker gets its PATH and keys."""

from __future__ import annotations

import os
import subprocess

from comms.system import identity, interpreter
from comms.system.home import LOG, Home

_LAUNCH_SECONDS = 60.0
# These say who the spawner is, and the worker is someone else.
_NOT_INHERITED = (identity.MARK, identity.WORKER, "COMMS_SESSION", *identity.HOST_MARKS)


def launch(home: Home, scope: str, runs: list[str]) -> None:
    """Returns once each `ID:GENERATION` has a supervisor that has reported for duty.

    A failure needs no handling here: the broker ends a run that has no supervisor.
    """
    env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    env |= {"COMMS_HOME": home.path, "COMMS_SCOPE": scope}
    try:
        with open(home.open(LOG, os.O_WRONLY | os.O_APPEND), "ab") as log:
            subprocess.run(
                interpreter.command("comms.workers.supervisor", home.path, *runs),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=home.path,
                env=env,
                start_new_session=True,
                timeout=_LAUNCH_SECONDS,
            )
    except (OSError, subprocess.TimeoutExpired):
        return
