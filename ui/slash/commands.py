"""The `/comms` commands: one table for the console and for agent hosts."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from comms.client.calls import Call
from comms.client.session import Session
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Message, Receipt, Who

from ..render import cards, lists
from ..render.text import Line
from ..screens.browser import Browser
from ..screens.inspector import ViewPage
from .approving import approve
from .words import Words

PREFIX = "/comms"
HOW = f"{PREFIX} reply {{}} TEXT"
Draw = Callable[[int], list[Line]]  # something to show, at any width
_OUR_COMMAND = re.compile(r"(?<!/)\bcomms (?=peers|inspect|requests|send)")
_SENDING = ("--subject", "--ref", "--corrects")


class Surface(Protocol):
    """Where the commands show things. Cards go to the session's own `approve`."""

    async def show(self, draw: Draw) -> None: ...
    async def browse(self, browser: Browser) -> None: ...


class Slash:
    def __init__(self, session: Session, surface: Surface) -> None:
        self._session, self._surface = session, surface
        self._human = session.approve is not None
        self._handles: dict[str, str] = {}
        self.asking = 0  # how many asks wait for their replies
        self.on_sent: Callable[[Draft, Receipt], None] = lambda draft, receipt: None
        self.on_reply: Callable[[Message], None] = lambda message: None

    def remember(self, message: Message) -> None:
        """Offer this message's handle for completion."""
        self._handles[message.respond_to] = f"{message.sender.name}: {message.subject}"
        if len(self._handles) > 50:
            del self._handles[next(iter(self._handles))]

    async def run(self, line: str) -> bool:
        """Run what was typed after `/comms`. A failure is shown, and gives False."""
        return await self.attempt(line) is None

    async def attempt(self, line: str) -> CommsError | None:
        """As `run`, giving the failure. An ask has failed only if none of it was stored."""
        name, _, rest = line.lstrip(" ").partition(" ")
        try:
            if not (command := COMMANDS.get(name or "help")):
                raise CommsError("USAGE", f"There is no command {name!r}.", f"Type {PREFIX} help.")
            usage = f"{PREFIX} {name} {command.usage}"
            return await command.run(self, Words(rest, usage, command.options))
        except CommsError as error:
            failure = self._worded(error)
            await self._surface.show(lambda width: cards.error(failure, width))
            return failure

    def _worded(self, error: CommsError) -> CommsError:
        """For the person here, who types commands behind a slash."""
        error = cards.for_person(error) if self._human else error
        how = _OUR_COMMAND.sub(f"{PREFIX} ", error.next_action)
        return CommsError(error.code, error.message, how, **error.details)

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
        found = await self._session.peers(known="--known" in words.options, human=self._human)
        me = Who(id=self._session.id, name=self._session.name)
        await self._surface.show(lambda width: lists.peers(me, found, width))

    async def send(self, words: Words) -> None:
        await self._post(_draft(words, to=words.need()))

    async def reply(self, words: Words) -> CommsError | None:
        draft = _draft(words, respond_to=words.need())
        if "--wait" in words.options:
            return await self._ask([draft], words)
        await self._post(draft)
        return None

    async def ask(self, words: Words) -> CommsError | None:
        recipients = words.need(), *words.options.get("--also", ())
        return await self._ask([_draft(words, to=to) for to in recipients], words)

    async def cancel(self, words: Words) -> None:
        await self.say(f"Cancelled {(await self._session.cancel(words.need())).id}.")

    async def inspect(self, words: Words) -> None:
        rest, search = words.last(), words.option("--search")
        page = ViewPage(
            PREFIX,
            id=rest if search is None else None,
            peer=words.option("--peer"),
            search=f"{search} {rest}" if search and rest else search,
            requests=words.options.get("--request", ()),
            waiting="--waiting" in words.options,
            held="--held" in words.options,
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
        usages = {f"{PREFIX} {name} {each.usage}": each.summary for name, each in COMMANDS.items()}
        options = "Options go before the text, as in: ask PEER --also PEER --timeout 300 TEXT"
        await self._surface.show(
            lambda width: lists.glossary(usages, width) + cards.note(options, width)
        )

    async def _post(self, draft: Draft) -> None:
        await self._sent(draft, await self._session.post(draft))

    async def _sent(self, draft: Draft, receipt: Receipt) -> None:
        self.on_sent(draft, receipt)
        await self._surface.show(lambda width: cards.sent(draft.text, receipt, width))

    async def _ask(self, drafts: list[Draft], words: Words) -> CommsError | None:
        try:
            timeout = float(words.option("--timeout") or limits.TIMEOUT_DEFAULT)
        except ValueError:
            raise CommsError("BAD_INPUT", "--timeout takes a number of seconds.") from None
        echoes: dict[Call, asyncio.Task[None]] = {}

        def echo(call: Call) -> None:
            if call.receipt and call not in echoes:
                draft = next(draft for draft in drafts if draft.to == call.args.get("to"))
                echoes[call] = asyncio.create_task(self._sent(draft, call.receipt))

        self.asking += 1
        try:
            results = await self._session.ask_many(
                drafts, timeout=timeout, admit=False, on_progress=echo
            )
        finally:
            self.asking -= 1
            await asyncio.gather(*echoes.values())
        for result in results:
            result.error = result.error and self._worded(result.error)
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
        return None if any(result.state for result in results) else results[0].error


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
    run: Callable[[Slash, Words], Awaitable[CommsError | None]]
    usage: str
    summary: str
    options: tuple[str, ...] = ()


COMMANDS = {
    "peers": Command(Slash.peers, "", "who is here", ("--known",)),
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
        ("--peer", "--search", "--request", "--waiting", "--held"),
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
