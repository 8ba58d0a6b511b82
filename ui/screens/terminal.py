"""What needs a keyboard: the approval prompt, and the browser at full screen."""

import asyncio
import contextlib
import os
import re
import sys
import termios
from collections.abc import Iterator
from typing import Any, TextIO

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.layout import FormattedTextControl, Layout, Window
from prompt_toolkit.output import ColorDepth, Output
from prompt_toolkit.output.vt100 import Vt100_Output

from comms.client.session import Session
from comms.protocol.records import Card

from ..render import abilities, cards
from ..render.text import Line, paint, show
from . import signals
from .browser import CLICK, PASTE, Browser

_CURSOR = ("[SetCursorPosition]", "")
_KEY_NAMES = {"c-m": "enter", "c-j": "enter", "c-i": "tab", "c-h": "backspace"}
_PRESS = re.compile(r"\x1b\[<(\d+);(\d+);(\d+)M")  # xterm's SGR report: button, column, line
_BUTTONS = {"64": "wheelup", "65": "wheeldown"}
# Presses and the wheel. prompt-toolkit's own mouse support would also report every motion.
_MOUSE_ON = "\x1b[?1000h\x1b[?1006h"


def styled(lines: list[Line]) -> ANSI:
    return ANSI(paint(lines, abilities.has_colour()))


class _Fitted(Vt100_Output):
    """prompt-toolkit takes every terminal for an xterm."""

    def write_raw(self, data: str) -> None:
        super().write_raw(abilities.fit(data))

    def write(self, data: str) -> None:
        super().write(abilities.fit(data.replace("\x1b", "?")))


def output(stream: TextIO) -> Output:
    depth = ColorDepth.ANSI_COLORS_ONLY if abilities.has_colour() else ColorDepth.MONOCHROME
    # Asking where the cursor is would stall on terminals that do not answer.
    screen = _Fitted.from_pty(stream, os.environ.get("TERM"), depth)
    screen.enable_cpr = False
    return screen


@contextlib.contextmanager
def keyboard() -> Iterator[Input]:
    """The terminal itself, so that nothing piped to stdin can answer."""
    # macOS cannot wait on /dev/tty with kqueue, but can on the device's own name.
    with open(os.ttyname(2) if sys.platform == "darwin" else "/dev/tty") as tty:
        keys = create_input(tty)
        with signals.restoring(tty.fileno()):
            yield keys


def tune(app: Application[Any]) -> None:
    app.ttimeoutlen = 0.05  # Esc acts at once
    app.terminal_size_polling_interval = None  # SIGWINCH is enough, and costs nothing when idle


async def confirm(card: Card, question: str = cards.QUESTION) -> bool:
    """Show the card on stderr and wait for y, n, Enter or Esc. Ctrl-C raises INTERRUPTED."""
    keys, screen = KeyBindings(), output(sys.stderr)
    verdict: Line = [("dim", "withdrawn")]

    def answer(event: KeyPressEvent) -> None:
        if not event.app.is_done:
            event.app.exit(result=event.data)

    def draw() -> None:
        _say(cards.approval(card, screen.get_size().columns))
        # Whatever was typed before this moment was not an answer to this card.
        termios.tcflush(tty.fileno(), termios.TCIFLUSH)
        clear_typeahead(tty)

    async def suspend(event: KeyPressEvent) -> None:
        async with in_terminal():
            signals.suspend()
            draw()  # the person must see again what a key would answer

    keys.add("c-z")(suspend)
    for key in ("y", "Y", "n", "N", "enter", "c-j", "escape", "c-d", "c-c"):
        keys.add(key, eager=True)(answer)
    keys.add(Keys.Any)(lambda event: None)
    prompt = FormattedTextControl(
        [*styled([cards.prompt(question)]).__pt_formatted_text__(), _CURSOR]
    )
    with keyboard() as tty, tty.raw_mode():
        app: Application[str] = Application(
            Layout(Window(prompt, height=1)),
            key_bindings=keys,
            input=tty,
            output=screen,
            erase_when_done=True,
        )
        tune(app)
        draw()
        screen.bell()
        try:
            pressed = await app.run_async(handle_sigint=False, set_exception_handler=False)
            if pressed != "\x03":
                verdict = [("ok", "Yes")] if pressed in ("y", "Y") else [("bad", "No")]
        except EOFError:  # the terminal went away
            pressed = "n"
        finally:
            screen.write_raw("\r")  # for a terminal that cannot erase the prompt
            with contextlib.suppress(OSError):
                screen.flush()
            _say([[*cards.prompt(question), *verdict]])
    if pressed == "\x03":
        raise cards.cancelled()
    return pressed in ("y", "Y")


def _say(lines: list[Line]) -> None:
    with contextlib.suppress(OSError):
        show(lines, sys.stderr)


async def browse(browser: Browser, session: Session) -> None:
    """Give the whole screen to a browser until the person leaves it."""
    loaded = asyncio.Event()
    browser.changed = loaded.set
    running = asyncio.create_task(browser.run(session))
    running.add_done_callback(lambda _: loaded.set())
    try:
        await loaded.wait()  # a bad ID is an error in the ordinary place, with no flash of screen
        if not running.done():
            with keyboard() as tty, signals.full_screen():
                await _FullScreen(browser, tty).show(running)
        await running
    finally:
        running.cancel()


class _FullScreen:
    """prompt-toolkit reads the keys and keeps the alternate screen, and this draws the lines.

    Its own renderer measures text one character at a time, which a joined emoji would throw off.
    """

    def __init__(self, browser: Browser, tty: Input) -> None:
        self._browser, self._screen = browser, output(sys.stdout)
        self._news = browser.news  # what waited before the screen opened does not ring
        keys = KeyBindings()
        keys.add(Keys.Any, eager=True)(self._forward)
        keys.add("c-z", eager=True)(self._suspend)
        self._app: Application[None] = Application(
            Layout(Window(always_hide_cursor=True)),
            key_bindings=keys,
            input=tty,
            output=self._screen,
            full_screen=True,
            after_render=self._draw,
        )
        tune(self._app)

    async def show(self, until: asyncio.Task[None]) -> None:
        def leave(task: object) -> None:
            if self._app.is_running and not self._app.is_done:
                self._app.exit()

        self._browser.changed = self._app.invalidate
        until.add_done_callback(leave)
        try:
            await self._app.run_async(handle_sigint=False, set_exception_handler=False)
        except EOFError:  # the terminal went away
            self._browser.press("c-c")
        finally:
            self._write(signals.MOUSE_OFF)

    def _forward(self, event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        if key == Keys.BracketedPaste:
            self._browser.press(PASTE + event.data)
        elif key == Keys.Vt100MouseEvent:
            self._mouse(event.data)
        else:
            name = key.value if isinstance(key, Keys) else key
            self._browser.press(_KEY_NAMES.get(name, name))

    def _mouse(self, report: str) -> None:
        if not (press := _PRESS.fullmatch(report)):
            return
        button, column, line = press.groups()
        if button == "0":
            self._browser.press(f"{CLICK}{int(column) - 1},{int(line) - 1}")
        elif button in _BUTTONS:
            self._browser.press(_BUTTONS[button])

    async def _suspend(self, event: KeyPressEvent) -> None:
        async with in_terminal():
            self._write(signals.MOUSE_OFF)
            signals.suspend()

    def _draw(self, app: Application[None]) -> None:
        if app.is_done:
            return
        size = self._screen.get_size()
        colour = abilities.has_colour()
        parts = [_MOUSE_ON]
        if self._browser.news - self._news:
            parts.append("\a")
        self._news = self._browser.news
        for number, line in enumerate(self._browser.lines(size.columns, size.rows), 1):
            parts.append(f"\x1b[{number}H\x1b[K{paint([line], colour)}")
        self._write("".join(parts) + "\x1b[H")  # where prompt-toolkit left the cursor

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):
            self._screen.write_raw(text)
            self._screen.flush()
