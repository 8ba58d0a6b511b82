"""How comms starts its own Python: the broker, hooks, the MCP server, supervisors and links.

They start in a project's folder and with its environment, where another `comms` or `msgpack` may
lie in wait. Two flags keep both out: -P leaves the folder off the module path, and -E ignores
PYTHONPATH and its kin. The variables themselves stay, so a worker's command still gets them.
"""

from __future__ import annotations

import os
import sys


def command(module: str, *args: str) -> list[str]:
    """The command line that runs one of comms' modules. The environment needs no change."""
    if _installed_through_python_path():
        return [sys.executable, "-P", "-m", module, *args]
    return [sys.executable, "-E", "-P", "-m", module, *args]


def search_python_path_last() -> None:
    """For the `comms` command, whose launcher an installer wrote without those flags."""
    if not _installed_through_python_path():
        theirs = _python_path()
        sys.path.sort(key=lambda folder: folder in theirs)


def _python_path() -> list[str]:
    if sys.flags.ignore_environment or not (value := os.environ.get("PYTHONPATH")):
        return []
    try:
        return [os.path.abspath(folder) for folder in value.split(os.pathsep)]
    except FileNotFoundError:  # a relative entry, in a folder that has been deleted
        return value.split(os.pathsep)


def _installed_through_python_path() -> bool:
    """Whether this comms came from there, as after `pip install --target`, and so needs it."""
    package = os.path.dirname(os.path.dirname(__file__))
    # A checkout is no installation: its broker/ and ui/ lie beside the package, not in it.
    return os.path.dirname(package) in _python_path() and os.path.isdir(f"{package}/broker")
