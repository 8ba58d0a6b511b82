"""What comms reads out of a worker's final message. The briefing asks for both."""

import re
from typing import Literal

from comms.protocol.inert import one_line

SUBJECT_CHARS = 72
_DRESSING = " \t*_`#>\"'"  # models like Markdown
# "Changes: …" asks for some, but "Changes look fine" and "Approve if …" are no verdict.
_VERDICT = re.compile(
    r"(?:verdict\W+)?(?:(approve)d?[.!*_`]*|(changes)(?: requested)?(?:\W*|\W*[:.].*))"
)
_SUBJECT = re.compile(r"(?:commit )?subject[*_ ]*:(.+)", re.IGNORECASE)


def verdict(result: str) -> Literal["approve", "changes"] | None:
    """A reviewer's first line. Anything that is not plainly one of the two needs a person."""
    first = result.strip().partition("\n")[0]
    if not (match := _VERDICT.fullmatch(first.strip().strip(_DRESSING).lower())):
        return None
    return "approve" if match[1] else "changes"


def subject(result: str) -> str | None:
    """The commit subject that a writer proposed, in its last line that starts with `Subject:`."""
    for line in reversed(result.splitlines()):
        if match := _SUBJECT.fullmatch(line.lstrip(_DRESSING)):
            return one_line(_undressed(match[1]))[:SUBJECT_CHARS] or None
    return None


def _undressed(text: str) -> str:
    """Without the marks around it. Those that quote only a part of it are its own."""
    text = text.strip(" \t*")
    for mark in '`"':
        if text.count(mark) == 2 and text[0] == text[-1] == mark:
            return text[1:-1]
    return text
