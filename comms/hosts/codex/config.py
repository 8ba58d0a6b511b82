"""Codex's config.toml, and the one line of it that comms writes itself.

Codex tells nobody which threads have a window. But it ends a thread once that is idle and no window
subscribes to it, by default a minute later, and runs the SessionEnd hook then. With no delay, every
idle thread that has not ended is one that a window has open. So comms wakes a thread only then.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

from comms.hosts import plugin
from comms.hosts.steps import SetupStep
from comms.system import durable

DELAY = "thread_unload_delay_secs"
_LINE = f"{DELAY} = 0 # by comms setup, so that mail wakes no thread that has lost its window"


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def path() -> Path:
    return folder() / "config.toml"


def load() -> dict[str, Any]:
    try:
        return tomllib.loads(plugin.read(path()))
    except tomllib.TOMLDecodeError as error:
        raise plugin.unreadable(path(), f"it is not valid TOML: {error}") from None


def ends_left_threads() -> bool:
    return bool(load().get(DELAY) == 0)


def adding() -> list[SetupStep]:
    """A delay that the user has chosen stays."""
    if DELAY in load():
        return []
    by_hand = f"Put this above its first table:\n{DELAY} = 0"
    return [SetupStep(f"Set {DELAY} = 0 in {path()}", _add, path(), by_hand)]


def removing() -> list[SetupStep]:
    if _LINE not in plugin.read(path()):
        return []
    return [SetupStep(f"Take {DELAY} out of {path()}", _remove, path(), f"Take {DELAY} out of it.")]


def _add() -> None:
    text = plugin.read(path())
    newline = "\r\n" if "\r\n" in text else "\n"
    durable.write(path(), f"{_LINE}{newline}{text}".encode())


def _remove() -> None:
    lines = plugin.read(path()).splitlines(keepends=True)
    durable.write(path(), "".join(line for line in lines if line.strip() != _LINE).encode())
