"""A patch from Git, one file at a time, with the numbers of its lines."""

import re
from dataclasses import dataclass

from .text import Line, flow, spread

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@(.*)")
_SAID_BY_THE_NAME = ("diff --git ", "index ", "--- ", "+++ ")
_STYLES = {"+": "ok", "-": "bad"}


@dataclass
class File:
    name: str
    remarks: list[str]  # what Git says before the first hunk, such as that it is new
    body: list[str]
    added: int
    removed: int


def files(patch: bytes) -> list[File]:
    # Every line of a file's content has a sign before it, so none can pass for a heading.
    pieces = re.split(r"(?m)^(?=diff --git )", patch.decode(errors="replace"))
    return [_file(piece.removesuffix("\n").split("\n")) for piece in pieces if piece]


def _file(lines: list[str]) -> File:
    start = next((n for n, line in enumerate(lines) if line.startswith("@@")), len(lines))
    head = lines[:start]
    body = lines[start:]
    return File(
        name=re.split(r' "?b/', lines[0])[-1].rstrip('"'),
        remarks=[line for line in head if not line.startswith(_SAID_BY_THE_NAME)],
        body=body,
        added=sum(line.startswith("+") for line in body),
        removed=sum(line.startswith("-") for line in body),
    )


def size(added: int, removed: int) -> Line:
    return [("ok", f"+{added:,}"), ("", " "), ("bad", f"-{removed:,}")]


def lines(file: File, width: int) -> list[Line]:
    drawn = [spread([("bold", file.name)], size(file.added, file.removed), width)]
    for remark in file.remarks:
        drawn += flow([("dim", remark)], width)
    old = new = 0
    for text in file.body:
        if hunk := _HUNK.match(text):
            old = int(hunk[1])
            new = int(hunk[2])
            drawn += [[], [("dim", "    … "), ("key", hunk[3].strip())]] if new > 1 else [[]]
            continue
        sign = text[:1]
        if sign != "+":
            text = text.removesuffix("\r")  # as Git does, this shows it only where it is added
        number = {"-": old, "\\": ""}.get(sign, new)
        gutter = [("dim", f"{number:>5} ")]
        rest = [("dim", "    ↪  ")]
        drawn += flow([(_STYLES.get(sign, ""), text)], width, gutter, rest, at_spaces=False)
        old += sign not in ("+", "\\")
        new += sign not in ("-", "\\")
    return drawn
