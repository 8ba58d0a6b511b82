"""Leaving the terminal as it was found, when a signal ends or stops a screen.

SIGTERM, SIGHUP and SIGQUIT still end the process, and by that signal, so that whoever sent it sees
the usual status. The handler only puts the terminal back first. Nothing else needs tidying: to the
broker this is one more client that died.
"""

import contextlib
import os
import signal
import termios
from collections.abc import Iterator
from typing import Any

from ..render import abilities

MOUSE_OFF = "\x1b[?1000l\x1b[?1006l"
_ENDING = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
# Plain colours, the cursor shown, lines wrapping and no bracketed paste, on a fresh line.
_PLAIN = "\x1b[0m\x1b[?25h\x1b[?7h\x1b[?2004l\r\n"
_MAIN_SCREEN = "\x1b[?1049l"
_found: list[tuple[int, list[Any]]] = []  # each open screen's terminal, and how it found it
_undo: list[str] = []  # what more the screens that are open now have changed


@contextlib.contextmanager
def restoring(tty: int) -> Iterator[None]:
    """Enter this before the terminal is made raw.

    Only a signal that would end the process gets the handler. So one that is ignored stays
    ignored, and a card inside the console leaves the console's handler, with the first settings.
    """
    settings = termios.tcgetattr(tty)

    def restore_and_end(number: int, frame: object) -> None:
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # or a job in the background would stop here
        with contextlib.suppress(OSError, termios.error):  # after a hangup there is no terminal
            if os.tcgetpgrp(tty) == os.getpgrp():  # a suspended screen has put it back already
                termios.tcsetattr(tty, termios.TCSANOW, settings)
                os.write(2, abilities.fit("".join([*_undo, _PLAIN])).encode())
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    ours = [number for number in _ENDING if signal.getsignal(number) == signal.SIG_DFL]
    for number in ours:
        signal.signal(number, restore_and_end)
    _found.append((tty, settings))
    try:
        yield
    finally:
        _found.pop()
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def full_screen() -> Iterator[None]:
    """Says that the alternate screen and the mouse are in use meanwhile."""
    _undo.append(MOUSE_OFF + _MAIN_SCREEN)
    try:
        yield
    finally:
        _undo.pop()


def suspend() -> None:
    """What Ctrl-Z does in a terminal that is not raw: stop the whole job. Returns after `fg`."""
    tty, settings = _found[0]
    present = termios.tcgetattr(tty)
    termios.tcsetattr(tty, termios.TCSANOW, settings)
    os.kill(0, signal.SIGTSTP)
    termios.tcsetattr(tty, termios.TCSANOW, present)
