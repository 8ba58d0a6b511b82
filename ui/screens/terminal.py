"""What needs a keyboard: the approval prompt, and the browser at full screen."""

import asyncio
import contextlib
import os
import sys
import termios
from collections.abc import Iterator
from typing import Any, TextIO

from prompt_toolkit.application import Application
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

from ..render import cards
from ..render.text import Line, paint, wants_colour
from .browser import PASTE, Browser

_CURSOR = ("[SetCursorPosition]", "")
_KEY_NAMES = {"c-m": "enter", "c-j": "enter", "c-i": "tab", "c-h": "backspace"}


def styled(lines: list[Line]) -> ANSI:
    return ANSI(paint(lines, wants_colour()))


def output(stream: TextIO) -> Output:
    depth = ColorDepth.ANSI_COLORS_ONLY if wants_colour() else ColorDepth.MONOCHROME
    # Asking where the cursor is would stall on terminals that do not answer.
    screen = Vt100_Output.from_pty(stream, os.environ.get("TERM"), depth)
    screen.enable_cpr = False
    return screen


@contextlib.contextmanager
def keyboard() -> Iterator[Input]:
    """The terminal itself, so that nothing piped to stdin can answer."""
    # macOS cannot wait on /dev/tty with kqueue, but can on the device's own name.
    with open(os.ttyname(2) if sys.platform == "darwin" else "/dev/tty") as tty:
        yield create_input(tty)


def tune(app: Application[Any]) -> None:
    app.ttimeoutlen = 0.05  # Esc acts at once
    app.terminal_size_polling_interval = None  # SIGWINCH is enough, and costs nothing when idle


async def confirm(card: Card) -> bool:
    """Show the card on stderr and wait for y, n, Enter or Esc. Ctrl-C raises INTERRUPTED."""
    keys, screen = KeyBindings(), output(sys.stderr)
    verdict: Line = [("dim", "withdrawn")]

    def answer(event: KeyPressEvent) -> None:
        if not event.app.is_done:
            event.app.exit(result=event.data)

    for key in ("y", "Y", "n", "N", "enter", "c-j", "escape", "c-d", "c-c"):
        keys.add(key, eager=True)(answer)
    keys.add(Keys.Any)(lambda event: None)
    prompt = FormattedTextControl([*styled([cards.PROMPT]).__pt_formatted_text__(), _CURSOR])
    with keyboard() as tty, tty.raw_mode():
        app: Application[str] = Application(
            Layout(Window(prompt, height=1)),
            key_bindings=keys,
            input=tty,
            output=screen,
            erase_when_done=True,
        )
        tune(app)
        _say(cards.approval(card, screen.get_size().columns))
        # Whatever was typed before this moment was not an answer to this card.
        termios.tcflush(tty.fileno(), termios.TCIFLUSH)
        clear_typeahead(tty)
        try:
            pressed = await app.run_async(handle_sigint=False, set_exception_handler=False)
            if pressed != "\x03":
                verdict = [("ok", "Yes")] if pressed in ("y", "Y") else [("bad", "No")]
        except EOFError:  # the terminal went away
            pressed = "n"
        finally:
            _say([[*cards.PROMPT, *verdict]])
    if pressed == "\x03":
        raise cards.cancelled()
    return pressed in ("y", "Y")


def _say(lines: list[Line]) -> None:
    with contextlib.suppress(OSError):
        print(paint(lines, wants_colour()), file=sys.stderr, flush=True)


async def browse(browser: Browser, session: Session) -> None:
    """Give the whole screen to a browser until the person leaves it."""
    keys, screen = KeyBindings(), output(sys.stdout)

    def forward(event: KeyPressEvent) -> None:
        key = event.key_sequence[0].key
        name = key.value if isinstance(key, Keys) else key
        browser.press(
            PASTE + event.data if key == Keys.BracketedPaste else _KEY_NAMES.get(name, name)
        )

    def draw() -> ANSI:
        size = screen.get_size()
        return styled(browser.lines(size.columns, size.rows))

    keys.add(Keys.Any, eager=True)(forward)
    loaded = asyncio.Event()
    browser.changed = loaded.set
    running = asyncio.create_task(browser.run(session))
    running.add_done_callback(lambda _: loaded.set())
    try:
        await loaded.wait()  # a bad ID is an error in the ordinary place, with no flash of screen
        if not running.done():
            with keyboard() as tty:
                window = Window(FormattedTextControl(draw), always_hide_cursor=True)
                app: Application[None] = Application(
                    Layout(window), key_bindings=keys, input=tty, output=screen, full_screen=True
                )
                tune(app)
                browser.changed = app.invalidate
                running.add_done_callback(lambda _: app.exit() if app.is_running else None)
                await app.run_async(handle_sigint=False, set_exception_handler=False)
        await running
    finally:
        running.cancel()
