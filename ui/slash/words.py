"""Reading a slash command's line. No shell is involved, so its text needs no quoting."""

import re

from comms.protocol.errors import CommsError

_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+)) ?""")
_FLAGS = ("--wait", "--waiting", "--held", "--known")


class Words:
    """A command's line: some words and options, then text that is kept exactly as typed."""

    def __init__(self, line: str, usage: str, options: tuple[str, ...]) -> None:
        self.rest, self._usage, self._allowed = line, usage, options
        self.options: dict[str, list[str]] = {}
        self._take_options()

    def next(self) -> str | None:
        word = self._word()
        self._take_options()
        return word

    def need(self) -> str:
        if (word := self.next()) is None:
            raise CommsError("USAGE", "Something is missing.", f"Type: {self._usage}")
        return word

    def last(self) -> str | None:
        """An optional final word, which may have spaces in it."""
        word = self.next()
        return f"{word} {self.rest}".strip() if word else None

    def option(self, name: str) -> str | None:
        return self.options[name][-1] if name in self.options else None

    def _word(self) -> str | None:
        if not (match := _WORD.match(self.rest)):
            return None
        self.rest = self.rest[match.end() :]
        return match[match.lastindex or 0]

    def _take_options(self) -> None:
        while (name := "".join(self.rest.split(maxsplit=1)[:1])) in self._allowed:
            self._word()
            value = "" if name in _FLAGS else self._word()
            if value is None:
                raise CommsError("USAGE", f"{name} needs a value.", f"Type: {self._usage}")
            self.options.setdefault(name, []).append(value)
        if name == "--":  # what follows is text, however it looks
            self._word()
            self._allowed = ()
