"""All that comms asks of the operating system about processes.

`table.Table` is the interface, with one implementation for Linux and one for macOS. Everything
else goes through `current()`, so a test can stand in for either system.

May import: comms.protocol, comms.system.
"""

from __future__ import annotations

import sys

from comms.system.processes.table import Table

_current: Table | None = None


def current() -> Table:
    """This machine's processes. Loaded at first use, since psutil is slow to import."""
    global _current
    if _current is not None:
        return _current
    if sys.platform == "linux":
        from comms.system.processes.linux import LinuxTable

        _current = LinuxTable()
    else:
        from comms.system.processes.macos import MacTable

        _current = MacTable()
    return _current
