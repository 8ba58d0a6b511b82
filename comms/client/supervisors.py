"""Starting supervisors and runners. A client does this, so that a worker gets its PATH and keys."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence

from comms.system import identity, interpreter
from comms.system.home import LOG, Home

_LAUNCH_SECONDS = 60.0
# These say who the spawner is, and the worker is someone else.
_NOT_INHERITED = (identity.MARK, identity.WORKER, "COMMS_SESSION", *identity.HOST_MARKS)


def launch(home: Home, scope: str, names: Sequence[str]) -> None:
    """Returns once each `ID:GENERATION`'s supervisor, or a charter's runner, has reported for duty.

    A failure needs no handling here: the broker notices what has not come up.
    """
    program = "comms.workers.supervisor" if ":" in names[0] else "comms.client.runner"
    env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    env |= {"COMMS_HOME": home.path, "COMMS_SCOPE": scope}
    try:
        with open(home.open(LOG, os.O_WRONLY | os.O_APPEND), "ab") as log:
            subprocess.run(
                interpreter.command(program, home.path, *names),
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
