"""Whether a prompt's hook should wait for a server that does not listen yet.

A person may have turned the server off, and then no prompt should pay for it. So the hook waits
only while it sees a young server among its host's processes.
"""

import contextlib
import time

import psutil

_START_SECONDS = 30  # hosts give up on a server after about this long
_LAUNCH_SECONDS = 1  # a host that has only just started may yet launch one


def is_coming(host_pid: int, waited: float) -> bool:
    try:
        host = psutil.Process(host_pid)
        if waited < _LAUNCH_SECONDS and _is_young(host):
            return True
        return any(map(_is_young_server, host.children(recursive=True)))
    except psutil.Error:
        return False


def _is_young(process: psutil.Process) -> bool:
    return time.time() - process.create_time() < _START_SECONDS


def _is_young_server(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.Error):  # it may have just ended
        return process.cmdline()[-4:-1] == ["comms.ui", "mcp", "--host"] and _is_young(process)
    return False
