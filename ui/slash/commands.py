"""The table of `/comms` commands, and running a line against it."""

from comms.protocol.errors import CommsError

from ..render import cards, lists
from . import deciding, looking, talking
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
        command = before[0] if len(before) == 1 else None
        if not before:
            found = [(name, entry.summary) for name, entry in COMMANDS.items()]
        elif before[-1] in ("--also", "--peer") or command in ("ask", "send", "approve", "revoke"):
            peers = lists.addresses(await self.session.peers(human=self.human))
            found = [(to, f"{peer.name}, {peer.presence}") for to, peer in peers.items()]
        else:
            found = list(reversed(self.handles.items())) if command in ("reply", "inspect") else []
        return [(candidate, about) for candidate, about in found if candidate.startswith(word)]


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
    "help": Command(_help, "[COMMAND]", "this list, or a command's options"),
}
