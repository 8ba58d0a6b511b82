"""Reading a slash command's line. No shell is involved, so its text needs no quoting.

Options may stand before and between the first words. Once the text has begun, all is text.
"""

import re
from collections.abc import Sequence

from comms.protocol.errors import CommsError

_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+)) ?""")


class Words:
    """`options` are written as in a usage line: `--wait` is a flag, `--also PEER` takes a value."""

    def __init__(self, line: str, usage: str, options: Sequence[str]) -> None:
        self.rest = line  # what has not been read, exactly as typed
        self.options: dict[str, list[str]] = {}
        self._usage = usage
        self._takes_value = {option.split()[0]: " " in option for option in options}
        self._only_text = False
        self._take_options()

    def next(self) -> str | None:
        """The next word, if there is one."""
        if not self._only_text and self._peek().startswith("--"):
            raise self.misuse(f"There is no option {self._peek()} here.")
        word = self._word()
        self._take_options()
        return word

    def need(self) -> str:
        if (word := self.next()) is None:
            raise self.misuse("Something is missing.")
        return word

    def last(self) -> str | None:
        """An optional final word. It may have spaces in it, as a name does."""
        parts = list(iter(self.next, None))
        return " ".join(parts) or None

    def end(self) -> None:
        """Refuse a word that the command has no use for. Call it before acting."""
        if (word := self.next()) is not None:
            raise self.misuse(f"Nothing was done: {word!r} does not belong here.")

    def option(self, name: str) -> str | None:
        return self.options[name][-1] if name in self.options else None

    def misuse(self, cause: str) -> CommsError:
        return CommsError("USAGE", cause, f"Type: {self._usage}")

    def _peek(self) -> str:
        return "".join(self.rest.split(maxsplit=1)[:1])

    def _word(self) -> str | None:
        if not (match := _WORD.match(self.rest)):
            return None
        self.rest = self.rest[match.end() :]
        return match[match.lastindex or 0]

    def _take_options(self) -> None:
        if self._only_text:
            return
        while (name := self._peek()) in self._takes_value:
            self._word()
            value = self._word() if self._takes_value[name] else ""
            if value is None:
                raise self.misuse(f"{name} needs a value.")
            self.options.setdefault(name, []).append(value)
        if name == "--":
            self._word()
            self._only_text = True
