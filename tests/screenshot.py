"""Makes the pictures in docs/: `.venv/bin/python tests/screenshot.py`.

For screen.svg, two real terminals in a temporary home play one approved ask. For hub.svg, real Pi
workers with a scripted model work through a board, which needs `tests/hosts/install.sh`. A picture
is what a terminal emulator then holds, cell by cell, so it shows nothing that comms did not draw.
"""

import contextlib
import itertools
import re
from html import escape
from pathlib import Path

from support import night
from support.hosts import HOSTS, processes
from support.hosts.apis import chat
from support.sandbox import Sandbox
from support.terminal import Terminal

COLUMNS, ROWS = 62, 34
CELL, LINE, MARGIN, TITLE = 8.4, 17, 14, 30  # pixels
BACKGROUND, FRAME = "#161b22", "#30363d"
COLOURS = {
    "default": "#e6edf3",
    "brightblack": "#8b949e",
    "red": "#ff7b72",
    "green": "#7ee787",
    "brown": "#e3b341",
    "magenta": "#d2a8ff",
    "cyan": "#79c0ff",
}
PATCH = """\
diff --git a/retry.py b/retry.py
@@ -7,2 +7,2 @@
 def delay(attempt):
-    return 1
+    return 2 ** attempt
"""
REPLY = [
    "Yes, with **one change**: cap the delay.",
    "```python",
    "return min(60, 2 ** attempt)",
    "```",
]


class _Greying:
    """pyte has no faint text, so that is fed to it as grey."""

    def __init__(self, stream):
        self._stream = stream

    def feed(self, data):
        self._stream.feed(data.replace(b"\x1b[2m", b"\x1b[90m"))


def play(box):
    (box.cwd / "fix.diff").write_text(PATCH)
    size = {"columns": COLUMNS, "rows": ROWS, "env": {"PS1": "[$?]$ "}}
    shell, console = Terminal(box, **size), Terminal(box, **size)
    shell.run("comms name planner")
    for terminal in (shell, console):
        terminal._stream = _Greying(terminal._stream)
        terminal.start("PS1='$ '")
        terminal.wait(re.compile(r"\A\$\Z"))
    console.enter("comms join reviewer")
    console.wait("no recipient")
    shell.enter('comms ask reviewer --subject "Safe to merge?" - < fix.diff')
    shell.wait("[y/N]")
    shell.press("y")
    console.wait("re: Safe to merge?")
    console.enter("\x1b[200~" + "\r".join(REPLY) + "\x1b[201~")
    shell.wait(re.compile(r"comms reply.*\n\$\Z"))
    console.wait(re.compile(r"╰ \w+ · m-.*\n.*\n›\Z"))
    return {"planner: a shell": shell.screen, "reviewer: the console": console.screen}


def play_hub(box):
    chat.TOKENS_IN = 23_400  # for each request, as a real model might count
    with contextlib.closing(HOSTS["pi"](box)) as pi:
        try:
            night.play(box, pi)
            hub = Terminal(box, "hub", columns=146, rows=27)
            hub._stream = _Greying(hub._stream)
            hub.wait("3 need you")
            hub.press("3")
            hub.wait(re.compile(r"\[Tasks\].*Report.*m land.*q quit\Z", re.S))
            return {"comms hub": hub.screen}
        finally:
            processes.kill_working_in(box.root)


def pane(title, screen, left, width, height):
    yield f'<g transform="translate({left:g})">'
    yield f'<rect width="{width:g}" height="{height}" rx="8" fill="{BACKGROUND}" stroke="{FRAME}"/>'
    grey = COLOURS["brightblack"]
    yield f'<text x="{width / 2:g}" y="21" text-anchor="middle" fill="{grey}">{title}</text>'
    for row in range(screen.lines):
        cells = [(column, screen.buffer[row][column]) for column in range(screen.columns)]
        for (colour, bold), run in itertools.groupby(cells, lambda c: (c[1].fg, c[1].bold)):
            # Each character is placed by itself, so the columns line up in any font.
            drawn = [(column, cell.data) for column, cell in run if cell.data.strip()]
            if drawn:
                xs = " ".join(f"{MARGIN + column * CELL:.1f}" for column, _ in drawn)
                weight = ' font-weight="bold"' if bold else ""
                text = escape("".join(character for _, character in drawn))
                y = TITLE + (row + 1) * LINE
                yield f'<text x="{xs}" y="{y}" fill="{COLOURS[colour]}"{weight}>{text}</text>'
    yield "</g>"


def picture(screens):
    shown = screens.values()
    rows = max(n for screen in shown for n, line in enumerate(screen.display, 1) if line.strip())
    width = max(screen.columns for screen in shown) * CELL + 2 * MARGIN
    height = TITLE + rows * LINE + MARGIN
    whole = len(screens) * (width + MARGIN) - MARGIN
    font = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {whole:g} {height}"'
        f' font-family="{font}" font-size="14">'
    ]
    for index, (title, screen) in enumerate(screens.items()):
        parts += pane(title, screen, index * (width + MARGIN), width, height)
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    for name, scene in (("screen", play), ("hub", play_hub)):
        with contextlib.closing(Sandbox()) as sandbox:
            (Path(__file__).parents[1] / f"docs/{name}.svg").write_text(picture(scene(sandbox)))
