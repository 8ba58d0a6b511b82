"""The `/comms` commands: one table for the console and for agent hosts."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from comms import limits
from comms.calls import Call
from comms.errors import CommsError
from comms.records import Draft, Message, Receipt, Who
from comms.session import Session

from . import cards, lists
from .approving import approve
from .browser import Browser
from .inspector import ViewPage
from .text import Line, flow

PREFIX = "/comms"
HOW = f"{PREFIX} reply {{}} TEXT"
Draw = Callable[[int], list[Line]]  # something to show, at any width
_WORD = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|(\S+)) ?""")
_SENDING = ("--subject", "--ref", "--corrects")


class Surface(Protocol):
    """Where the commands show things. Cards go to the session's own `approve`."""

    async def show(self, draw: Draw) -> None: ...
    async def browse(self, browser: Browser) -> None: ...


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
            raise CommsError("USAGE", "Something is missing.", f"Type: {PREFIX} {self._usage}")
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
            value = "" if name in ("--wait", "--waiting") else self._word()
            if value is None:
                raise CommsError("USAGE", f"{name} needs a value.", f"Type: {PREFIX} {self._usage}")
            self.options.setdefault(name, []).append(value)
        if name == "--":  # what follows is text, however it looks
            self._word()
            self._allowed = ()


class Slash:
    def __init__(self, session: Session, surface: Surface) -> None:
        self._session, self._surface = session, surface
        self._human = session.approve is not None
        self._handles: dict[str, str] = {}
        self.on_sent: Callable[[Draft, Receipt], None] = lambda draft, receipt: None
        self.on_reply: Callable[[Message], None] = lambda message: None

    def remember(self, message: Message) -> None:
        """Offer this message's handle for completion."""
        self._handles[message.respond_to] = f"{message.sender.name}: {message.subject}"
        if len(self._handles) > 50:
            del self._handles[next(iter(self._handles))]

    async def run(self, line: str) -> bool:
        """Run what was typed after `/comms`. A failure is shown, and gives False."""
        name, _, rest = line.strip(" ").partition(" ")
        try:
            if not (command := COMMANDS.get(name or "help")):
                raise CommsError("USAGE", f"There is no command {name!r}.", f"Type {PREFIX} help.")
            await command.run(self, Words(rest, f"{name} {command.usage}", command.options))
        except CommsError as error:
            failure = error
            await self._surface.show(lambda width: cards.error(failure, width))
            return False
        return True

    async def complete(self, line: str) -> list[tuple[str, str]]:
        """Candidates for the last word of what follows `/comms`, each with a description."""
        *before, word = line.lstrip().split(" ")
        command = before[0] if len(before) == 1 else None
        if not before:
            found = [(name, entry.summary) for name, entry in COMMANDS.items()]
        elif before[-1] in ("--also", "--peer") or command in ("ask", "send", "approve", "revoke"):
            peers = lists.addresses(await self._session.peers(human=self._human))
            found = [(to, f"{peer.name}, {peer.presence}") for to, peer in peers.items()]
        else:
            found = list(reversed(self._handles.items())) if command in ("reply", "inspect") else []
        return [(candidate, about) for candidate, about in found if candidate.startswith(word)]

    async def say(self, text: str, style: str = "ok", mark: str = "✓") -> None:
        await self._surface.show(lambda width: cards.note(text, width, style, mark))

    async def peers(self, words: Words) -> None:
        found = await self._session.peers(human=self._human)
        me = Who(id=self._session.id, name=self._session.name)
        await self._surface.show(lambda width: lists.peers(me, found, width))

    async def send(self, words: Words) -> None:
        await self._post(_draft(words, to=words.need()))

    async def reply(self, words: Words) -> None:
        draft = _draft(words, respond_to=words.need())
        await (self._ask([draft], words) if "--wait" in words.options else self._post(draft))

    async def ask(self, words: Words) -> None:
        first = words.need()
        await self._ask(
            [_draft(words, to=to) for to in (first, *words.options.get("--also", ()))], words
        )

    async def cancel(self, words: Words) -> None:
        await self.say(f"Cancelled {(await self._session.cancel(words.need())).id}.")

    async def inspect(self, words: Words) -> None:
        page = ViewPage(
            PREFIX,
            id=words.last(),
            peer=words.option("--peer"),
            search=words.option("--search"),
            requests=words.options.get("--request", ()),
            waiting="--waiting" in words.options,
        )
        await self._surface.browse(Browser([page]))

    async def requests(self, words: Words) -> None:
        waiting = await self._session.requests(human=self._human)
        grants = (await self._session.status()).grants
        await self._surface.show(lambda width: lists.requests(waiting, grants, width, PREFIX))

    async def approve(self, words: Words) -> None:
        folder, scope = words.option("--folder"), words.option("--scope")
        await approve(self._session, self.say, words.last(), folder, scope, words.option("--for"))

    async def revoke(self, words: Words) -> None:
        if grant := words.option("--grant"):
            await self._session.end_grant(grant)
            return await self.say(lists.GRANT_ENDED)
        await self.say(lists.revoked(await self._session.revoke(words.last()), PREFIX))

    async def pause(self, words: Words) -> None:
        await self._session.pause()
        await self.say(f"Paused. Mail waits until {PREFIX} resume.")

    async def resume(self, words: Words) -> None:
        await self._session.resume()
        await self.say("Resumed.")

    async def name(self, words: Words) -> None:
        await self._session.rename(words.last() or words.need())
        await self.say(f"This session is now {self._session.name}.")

    async def status(self, words: Words) -> None:
        status = await self._session.status()
        await self._surface.show(lambda width: lists.status(status, width, PREFIX))

    async def help(self, words: Words) -> None:
        def draw(width: int) -> list[Line]:
            lines = []
            for name, command in COMMANDS.items():
                usage = f"{PREFIX} {name} {command.usage}"
                lines += flow(
                    [("key", f"{usage:<27}"), ("dim", command.summary)], width, [], [("", "  ")]
                )
            return lines

        await self._surface.show(draw)

    async def _post(self, draft: Draft) -> None:
        await self._sent(draft, await self._session.post(draft))

    async def _sent(self, draft: Draft, receipt: Receipt) -> None:
        self.on_sent(draft, receipt)
        await self._surface.show(lambda width: cards.sent(draft.text, receipt, width))

    async def _ask(self, drafts: list[Draft], words: Words) -> None:
        try:
            timeout = float(words.option("--timeout") or limits.TIMEOUT_DEFAULT)
        except ValueError:
            raise CommsError("BAD_INPUT", "--timeout takes a number of seconds.") from None
        echoes: dict[Call, asyncio.Task[None]] = {}

        def echo(call: Call) -> None:
            if call.receipt and call not in echoes:
                draft = next(draft for draft in drafts if draft.to == call.args.get("to"))
                echoes[call] = asyncio.create_task(self._sent(draft, call.receipt))

        try:
            results = await self._session.ask_many(
                drafts, timeout=timeout, admit=False, on_progress=echo
            )
        finally:
            await asyncio.gather(*echoes.values())
        replies = [result.reply for result in results if result.reply]
        for reply in replies:
            self.remember(reply)
            self.on_reply(reply)
        try:
            await self._surface.show(lambda width: cards.ask(results, width, HOW))
        except asyncio.CancelledError:
            await self._session.release(reply.id for reply in replies)
            raise
        await self._session.admit(reply.id for reply in replies)


def _draft(words: Words, to: str | None = None, respond_to: str | None = None) -> Draft:
    return Draft(
        to=to,
        respond_to=respond_to,
        text=words.rest,
        subject=words.option("--subject"),
        refs=words.options.get("--ref", ()),
        corrects=words.option("--corrects"),
    )


class Command(NamedTuple):
    run: Callable[[Slash, Words], Awaitable[None]]
    usage: str
    summary: str
    options: tuple[str, ...] = ()


COMMANDS = {
    "peers": Command(Slash.peers, "", "who is here"),
    "ask": Command(
        Slash.ask, "PEER TEXT", "send, and wait for the reply", (*_SENDING, "--also", "--timeout")
    ),
    "send": Command(Slash.send, "PEER TEXT", "send a message", _SENDING),
    "reply": Command(
        Slash.reply, "HANDLE TEXT", "answer a message", (*_SENDING, "--wait", "--timeout")
    ),
    "cancel": Command(Slash.cancel, "MESSAGE", "withdraw one that is still unread"),
    "inspect": Command(
        Slash.inspect,
        "[ID]",
        "look through mail, read-only",
        ("--peer", "--search", "--request", "--waiting"),
    ),
    "requests": Command(Slash.requests, "", "what waits for approval"),
    "approve": Command(
        Slash.approve,
        "[PEER]",
        "answer requests, or pair with a peer",
        ("--folder", "--scope", "--for"),
    ),
    "revoke": Command(Slash.revoke, "[PEER]", "end one contact, or all", ("--grant",)),
    "pause": Command(Slash.pause, "", "hold all incoming mail"),
    "resume": Command(Slash.resume, "", "let it in again"),
    "name": Command(Slash.name, "NAME", "label this session"),
    "status": Command(Slash.status, "", "this session and the broker"),
    "help": Command(Slash.help, "", "this list"),
}
