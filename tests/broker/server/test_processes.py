"""Naming processes and watching for their exit, on each kind of system."""

import asyncio
import errno
import os

import pytest

from comms.broker.server import processes
from comms.system.processes.macos import MacTable
from support.macos import Mac


def old_kernel(pid):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.mark.parametrize("system", ["as it is", "no os.pidfd_open", "an old kernel"])
async def test_an_exit_is_noticed(box, monkeypatch, system):
    if system == "no os.pidfd_open":
        monkeypatch.delattr(os, "pidfd_open", raising=False)
    if system == "an old kernel":
        monkeypatch.setattr(os, "pidfd_open", old_kernel, raising=False)
    # Only an old kernel may need the poll.
    monkeypatch.setattr(processes, "POLL_SECONDS", 0.01 if system == "an old kernel" else 3600)
    child, exited, heard = box.spawn("sleep", "600"), asyncio.Event(), []
    name, exits = processes.identify(child.pid), processes.Exits(asyncio.get_running_loop())
    assert os.getpid() in processes.ancestors(child.pid)
    exits.watch(name, exited.set)
    exits.watch(name, lambda: heard.append("after its watch ended"))()
    child.kill()
    await exited.wait()
    assert not heard and exits.watch(name, exited.set) is None


async def test_on_macos_a_name_outlasts_a_clock_step_and_no_reused_pid_gets_it(monkeypatch):
    mac, exited = Mac(monkeypatch), asyncio.Event()
    mac.run(7, parent=os.getpid(), session=7)
    name, exits = processes.identify(7), processes.Exits(asyncio.get_running_loop())
    mac.clock_step = 3600
    assert processes.identify(7) == name and processes.identify(0) is None
    assert processes.ancestors(7) == [os.getpid(), 1]
    exits.watch(name, exited.set)
    mac.exit(7)
    await exited.wait()
    assert exits.watch(name, exited.set) is None
    mac.run(7, parent=1, session=7, started=2000.0)
    assert exits.watch(name, exited.set) is None


def test_the_macos_table_fits_the_installed_psutil(box):
    child, table = box.spawn("sleep", "600", env={"WHO": "child"}), MacTable()
    process = table.read(child.pid)
    assert (process.parent, process.session) == (os.getpid(), child.pid)
    assert not table.listens(child.pid)
    table.signal(process, 9)
    assert child.wait(30) == -9 and table.read(child.pid) is None
