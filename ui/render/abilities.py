"""What the terminal says that it can do, and text fitted to that.

Screens draw for a modern terminal. All that goes to a real one passes through `fit`, which leaves
out what its terminfo entry lacks and what its locale cannot spell. comms sets no title and draws no
hyperlink, and uses only the eight basic colours, which follow the person's theme.
"""

from __future__ import annotations

import functools
import os
import re
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TextIO

_CONTROL = r"\x1b\[[0-9;? ]*[A-Za-z]|\a"
# The start of a control, and the capability that it needs. Any other needs only `cup`.
_NEEDS = {
    "\a": "bel",
    "\x1b[3m": "sitm",
    "\x1b[?12": "civis",
    "\x1b[?25": "civis",
    "\x1b[?100": "kmous",
    "\x1b[?1049": "smcup",
    "\x1b[?2004": "kmous",  # few entries name bracketed paste, which came with the mouse
}
_CAPABILITIES = frozenset({"cup", "setaf", *_NEEDS.values()})
DRAWN = "╭╰└├│▌▏─━–—·•…→←↑↓↪›▸▾‘’“”×✓✗✉■●○◌◐◓◑◒"
_IN_ASCII = "++++|>|-=--.*~><^v>>>v''\"\"x+x@#*o.-\\|/"
_STAND_INS = str.maketrans(DRAWN, _IN_ASCII)


@functools.cache
def _capabilities() -> frozenset[str]:
    name = os.environ.get("TERM") or "dumb"
    if name == "dumb":
        return frozenset({"bel"})
    try:
        import _curses

        _curses.setupterm(name, 2)
    except Exception:  # no entry for it here: such terminals are the newest, as over ssh
        return _CAPABILITIES
    if not (_curses.tigetstr("cup") or b"").startswith(b"\x1b["):
        return frozenset({"bel"} if _curses.tigetstr("bel") else ())
    return frozenset(filter(_curses.tigetstr, _CAPABILITIES))


def moves_cursor() -> bool:
    return "cup" in _capabilities()


def has_colour() -> bool:
    return not os.environ.get("NO_COLOR") and "setaf" in _capabilities()


@functools.cache
def _encoding() -> str:
    """The locale's. Where none is set at all, as in a container, the terminal takes UTF-8."""
    own = os.environ.get("LC_CTYPE")
    if sys.flags.utf8_mode and own in ("C.UTF-8", "C.utf8", "UTF-8"):
        own = None  # Python puts that in place of the C locale
    name = os.environ.get("LC_ALL") or own or os.environ.get("LANG") or "UTF-8"
    if "utf" in name.lower():
        return "utf-8"
    return "ascii" if sys.flags.utf8_mode else sys.getfilesystemencoding()


def fit(text: str) -> str:
    """Each character keeps its width, so that columns still line up."""
    has = _capabilities()

    def kept(control: re.Match[str]) -> str:
        needs = (name for start, name in _NEEDS.items() if control[0].startswith(start))
        return control[0] if next(needs, "cup") in has else ""

    if has != _CAPABILITIES:
        text = re.sub(_CONTROL, kept, text)
    if _encoding() != "utf-8":
        text = re.sub(r"[^\0-\x7f]", _spelled, text.translate(_STAND_INS))
    return text


def _spelled(character: re.Match[str]) -> str:
    import wcwidth

    if character[0].encode(_encoding(), "ignore"):
        return character[0]
    return "?" * max(0, wcwidth.wcwidth(character[0]))


def write(text: str, stream: TextIO) -> None:
    """To a terminal, or as UTF-8 to anything else, whatever the locale of a script."""
    data = fit(text).encode(_encoding()) if stream.isatty() else text.encode()
    stream.flush()
    stream.buffer.write(data)
    stream.buffer.flush()
