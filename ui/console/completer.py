"""Completion of the console's commands, names and handles."""

import contextlib
from collections.abc import AsyncGenerator, Iterable

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line

from ..slash.commands import PREFIX, Slash


def command_of(line: str) -> str | None:
    """What follows `/comms` or its short form `/`. None for plain text; `//` escapes a slash."""
    if not line.startswith("/") or line.startswith("//"):
        return None
    word, _, rest = line.partition(" ")
    return rest if word == PREFIX else line[1:]


class SlashCompleter(Completer):
    def __init__(self, slash: Slash) -> None:
        self._slash = slash

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        line = document.text_before_cursor
        if line and PREFIX.startswith(line):
            yield Completion(f"{PREFIX} ", -len(line))
        if (command := command_of(line)) is not None and line != PREFIX:
            with contextlib.suppress(CommsError):
                for word, about in await self._slash.complete(command):
                    start = -len(command.rpartition(" ")[2])
                    yield Completion(f"{word} ", start, word, one_line(about)[:40])
