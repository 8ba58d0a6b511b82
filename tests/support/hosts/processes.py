"""Find and end the processes that a test started."""

import contextlib
import os
import time
from pathlib import Path

import psutil

from support.sandbox import PATIENCE


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def family(process):
    """A process and its descendants."""
    try:
        return [process, *process.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def working_in(folder):
    """Other processes whose cwd is inside `folder`: this finds hooks that outlived their host."""
    return [
        process
        for process in psutil.process_iter(["cwd"])
        if process.pid != os.getpid() and Path(process.info["cwd"] or "/").is_relative_to(folder)
    ]


def kill(processes):
    """Send SIGKILL and wait. psutil checks each one's start time, so a reused pid is safe."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    deadline = time.monotonic() + PATIENCE
    while survivors := list(filter(alive, processes)):
        assert time.monotonic() < deadline, f"{survivors} survived SIGKILL"
        time.sleep(0.01)


def kill_working_in(folder):
    # A process can start another between the listing and the kill.
    while found := working_in(folder):
        kill(found)
