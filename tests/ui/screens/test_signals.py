"""Signals at every kind of screen, under a real shell with job control."""

import re
import signal
import termios

import psutil
import pytest

from support.sandbox import COMMS

SCREENS = {
    "card": ("send c hello", "[y/N]"),
    "console": ("join", "no recipient"),
    "inspector": ("inspect", "q quit"),
    "hub": ("hub", "q quit"),
}


@pytest.mark.parametrize("screen", SCREENS)
def test_ctrl_z_suspends_and_a_signal_leaves_the_terminal_as_it_was(terminal, other, screen):
    other("c")
    command, drawn = SCREENS[screen]
    number = signal.SIGHUP if screen in ("card", "hub") else signal.SIGTERM
    # Unlike bash, this shell does not repair the terminal after a job.
    shell = terminal(program=["sh", "-i"], session="a", env={"PS1": "ready> "})
    at_prompt = re.compile(r"ready>\Z")
    shell.wait(at_prompt)
    before = shell.settings

    shell.enter(f"{COMMS} {command}")
    shell.wait(drawn)
    (job,) = psutil.Process(shell.process.pid).children()
    assert not shell.settings[3] & termios.ECHO
    shell.press("\x1a")
    shell.wait(at_prompt)
    assert job.status() == psutil.STATUS_STOPPED and shell.settings == before

    shell.enter("printf '\\033[2J\\033[H'")
    shell.wait_gone(drawn)
    shell.enter("fg")
    shell.wait(drawn)
    shell.wait_raw()
    job.send_signal(number)
    shell.wait(at_prompt)
    assert shell.settings == before and not shell.screen.cursor.hidden
    for mode in (b"1049", b"1000", b"2004"):  # the alternate screen, the mouse, bracketed paste
        assert shell.raw.rfind(mode + b"h") <= shell.raw.rfind(mode + b"l")
    shell.enter("echo status $?")
    shell.wait(f"status {128 + number}")
