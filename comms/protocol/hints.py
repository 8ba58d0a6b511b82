"""A next action as data: a sentence with gaps, and the commands that fill them.

    Hint("Wait for it, or run {}.", Do("stop", worker_id))

Whoever writes a hint cannot know who will read it. So each front end words the commands in its own
way: as a command line for a shell, a slash command for a console, or a tool call for a model.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Wording = Callable[["Do"], str]


class Do:
    """One command: `Do("task accept", "t-1", merge=True)` is `comms task accept t-1 --merge`.

    A word in capitals, such as TEXT, stands for what the reader has to supply.
    """

    def __init__(self, command: str, /, *words: str, **options: str | bool) -> None:
        self.command = command
        self.words = words
        self.options = options

    def line(self, prefix: str = "comms") -> str:
        """As it is typed behind `prefix`."""
        from shlex import quote

        typed = [self.command, *map(quote, self.words)]
        for name, value in self.options.items():
            if value is not False:
                typed.append("--" + name.replace("_", "-"))
            if isinstance(value, str):
                typed.append(quote(value))
        return f"{prefix} {' '.join(typed)}"

    def __str__(self) -> str:
        return self.line()

    def dump(self) -> dict[str, Any]:
        return {"command": self.command, "words": list(self.words), "options": self.options}

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Do:
        return cls(fields["command"], *fields["words"], **fields["options"])


class Hint:
    """Each `{}` in `text` takes the next of `gaps`: a command, or text such as a user's name.

    `person` is the sentence for a person, where that differs: a model must not retry, for example,
    where a person may. It has the same gaps.
    """

    def __init__(self, text: str, *gaps: Do | str, person: str = "") -> None:
        self.text = text
        self.gaps = gaps
        self.person = person

    def worded(self, wording: Wording = Do.line, person: bool = False) -> str:
        text = self.person if person and self.person else self.text
        said, *pieces = text.split("{}", len(self.gaps))
        for gap, piece in zip(self.gaps, pieces, strict=False):
            said += gap if isinstance(gap, str) else wording(gap)
            said += piece
        return said

    def __str__(self) -> str:
        return self.worded()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hint) and other.dump() == self.dump()

    def dump(self) -> dict[str, Any]:
        gaps = [gap if isinstance(gap, str) else gap.dump() for gap in self.gaps]
        return {"text": self.text, "gaps": gaps, "person": self.person}

    @classmethod
    def load(cls, fields: dict[str, Any]) -> Hint:
        gaps = [gap if isinstance(gap, str) else Do.load(gap) for gap in fields["gaps"]]
        return cls(fields["text"], *gaps, person=fields["person"])
