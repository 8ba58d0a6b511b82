"""Sparing a host the start of Python after every tool.

The server keeps an empty file for as long as it has a use for the next report. The hook's shell
looks for that file, and ends at once if there is none. A stray file costs only time.
"""

import contextlib
import os
from pathlib import Path

from comms.hosts.events import sockets_folder
from comms.system.home import Home


def unless_due(host_pid: str) -> str:
    """The start of a hook's script. `host_pid` is the shell's variable that names the host.

    If the shell cannot find the home, Python is left to. A host minds input that is left unread.
    """
    return (
        f'comms_home=${{COMMS_HOME:-~/.comms}}; set -- "$comms_home"/hooks*/due-${host_pid}-*; '
        '[ -e "$1" ] || [ ! -d "$comms_home" ] || exec cat >/dev/null; '
    )


class Due:
    def __init__(self, home: Home, host_pid: int) -> None:
        self._path = Path(home / sockets_folder(), f"due-{host_pid}-{os.getpid()}")

    def set(self, due: bool) -> None:
        with contextlib.suppress(OSError):  # the next prompt or stop is reported in any case
            if due:
                self._path.touch(0o600)
            else:
                self._path.unlink(missing_ok=True)
