"""The table of `/comms` commands, and running a line against it."""

from comms.protocol.errors import CommsError

from ..render import cards, lists
from . import candidates, deciding, looking, naming, talking, tasks, team
from .context import HOW, PREFIX, Command, Context, Draw
from .words import Words

__all__ = ["COMMANDS", "HOW", "PREFIX", "Draw", "Slash"]


class Slash(Context):
    async def run(self, line: str) -> bool:
        """Run what was typed after `/comms`. A failure is shown, and gives False."""
        return await self.attempt(line) is None

    async def attempt(self, line: str) -> CommsError | None:
        """As `run`, giving the failure."""
        name = "".join(line.split()[:1])
        try:
            command = _find(name or "help")
            rest = line.lstrip().removeprefix(name).removeprefix(" ")
            words = Words(rest, _usage(name, command), command.options)
            if not command.usage:
                words.end()
            return await command.run(self, words)
        except CommsError as error:
            failure = self.worded(error)
            await self.surface.show(lambda width: cards.error(failure, width))
            return failure

    async def complete(self, line: str) -> list[tuple[str, str]]:
        """Candidates for the last word of what follows `/comms`, each with a description."""
        *before, word = line.lstrip().split(" ")
        if not before or before == ["help"]:
            found = [(name, entry.summary) for name, entry in COMMANDS.items()]
        elif command := COMMANDS.get(before[0]):
            found = await self._candidates(command, before[1:], word)
        else:
            found = []
        return [(candidate, about) for candidate, about in found if candidate.startswith(word)]

    async def _candidates(
        self, command: Command, before: list[str], word: str
    ) -> list[candidates.Candidate]:
        options = {option.split()[0]: option.partition(" ")[2] for option in command.options}
        metavars = command.usage.split()
        option, words = candidates.place(before, [name for name in options if options[name]])
        if option:
            metavar = options[option]
        elif word.startswith("-") and "TEXT" not in metavars[: len(words)]:
            return list(options.items())
        else:
            metavar = "".join(metavars[len(words) :][:1]).strip("[].")
        if metavar.islower():  # not a name for a word, but the words that may stand there
            return [(choice, "") for choice in metavar.split("|")]
        kind = candidates.KINDS.get(metavar, "text")
        found = dict(candidates.local(kind))
        if kind in ("handle", "id"):
            found.update(reversed(self.handles.items()))
        for operation, read in candidates.queries(kind, self.human):
            found.update(read(await self.session.link.request(operation)))
        return list(found.items())


def _find(name: str) -> Command:
    if name not in COMMANDS:
        raise CommsError("USAGE", f"There is no command {name!r}.", f"Type {PREFIX} help.")
    return COMMANDS[name]


def _usage(name: str, command: Command) -> str:
    return f"{PREFIX} {name} {command.usage}".rstrip()


async def _help(context: Context, words: Words) -> None:
    name = words.next()
    words.end()
    if name is None:
        usages = {_usage(name, command): command.summary for name, command in COMMANDS.items()}
        ending = "Options go before the text, as in: ask PEER --also PEER --timeout 5m TEXT"
    else:
        command = _find(name)
        usages = {_usage(name, command): command.summary}
        ending = f"Options: {', '.join(command.options) or 'none'}"
    await context.surface.show(
        lambda width: lists.glossary(usages, width) + cards.note(ending, width)
    )


COMMANDS: dict[str, Command] = {
    **looking.COMMANDS,
    **talking.COMMANDS,
    **deciding.COMMANDS,
    **naming.COMMANDS,
    **team.COMMANDS,
    **tasks.COMMANDS,
    "help": Command(_help, "[COMMAND]", "this list, or a command's options"),
}
