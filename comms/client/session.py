"""The Python client: `comms.connect()` and the session that it gives."""

import asyncio
import contextlib
import functools
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from comms.client.approvals import Approvals, Approve
from comms.client.calls import Call
from comms.client.link import Link, OnProgress
from comms.client.pulse import pulse
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import (
    AskResult,
    Card,
    Draft,
    Grant,
    Message,
    Peer,
    Receipt,
    Status,
    View,
)
from comms.system import identity
from comms.system.home import Home

if TYPE_CHECKING:
    from comms.client.tasks import Tasks
    from comms.client.workers import Workers

Request = Draft | tuple[str, str] | Mapping[str, Any]

# A fast reader claims ahead, up to this many messages. It gives back what it has not reached
# after this long, so that Pause, revoke and cancel still catch them.
_AHEAD, _AHEAD_SECONDS = 256, 0.05


@contextlib.asynccontextmanager
async def connect(
    name: str | None = None,
    *,
    session_id: str | None = None,
    approve: Approve | None = None,
    home: str | os.PathLike[str] | None = None,
    receiver: bool = True,
    agent: bool = False,
) -> AsyncIterator["Session"]:
    """Join as a new session, or as `session_id`, starting the broker if need be.

    `approve` shows a card to a person and returns True for Yes. Without it, a first contact fails
    with APPROVAL_REQUIRED and waits for `comms approve`. `receiver=False` only sends, beside the
    session's receiver. `agent=True` says that a model reads the mail, which turns on the loop
    guard and deadlock detection.
    """
    hello = {
        **identity.surroundings(),
        "session": f"s-{os.urandom(4).hex()}" if session_id is None else session_id,
        "name": name,
        "receiver": receiver,
        "via": "python",
    }
    if receiver:
        hello |= {"kind": "python", "agent": agent}
    async with attach(hello, Home(home), approve) as session:
        yield session


@contextlib.asynccontextmanager
async def attach(
    hello: dict[str, Any], home: Home, approve: Approve | None = None
) -> AsyncIterator["Session"]:
    """`connect` for front ends, which write their own hello (see docs/protocol.md)."""
    link = Link(hello, home)
    try:
        await link.call("ping")
        session = Session(link, approve)
        try:
            yield session
            session._admit_current()
        finally:
            await session._settle()
    finally:
        await link.close()


class Session:
    """One session's calls. Any number may run at once. Failures raise `CommsError`."""

    def __init__(self, link: Link, approve: Approve | None) -> None:
        welcome = link.calls.welcome
        assert welcome
        state = welcome.status.session
        self.id, self.name = (state.id, state.name) if state else ("", "")
        self.link = link
        self.approve = None if welcome.marked else approve
        self._approvals = self.approve and Approvals(link, self.approve)
        self._current: str | None = None
        self._ahead: deque[Message] = deque()
        self._seen: list[str] = []

    @functools.cached_property
    def workers(self) -> "Workers":
        """Start, steer and stop workers."""
        from comms.client.workers import Workers

        return Workers(self)

    @functools.cached_property
    def tasks(self) -> "Tasks":
        """The task board of this session's scope."""
        from comms.client.tasks import Tasks

        return Tasks(self)

    # Finding and sending

    async def peers(
        self, *, known: bool = False, everywhere: bool = False, human: bool = False
    ) -> list[Peer]:
        """Present peers and recent contacts; with `known`, every session in the scope.

        `everywhere` lists all scopes, for a `human` only.
        """
        listed = await self.link.call("peers", known=known, everywhere=everywhere, human=human)
        return [Peer.load(peer) for peer in listed["peers"]]

    async def rename(self, name: str) -> None:
        self.name = (await self.link.call("name", name=name))["name"]

    async def send(
        self,
        to: str,
        text: str,
        *,
        subject: str | None = None,
        refs: Sequence[str] = (),
        corrects: str | None = None,
        wait_approval: bool = False,
    ) -> Receipt:
        """Returns once the message is committed. Its `state` is `stored` or `held`, not "read"."""
        draft = Draft(to=to, text=text, subject=subject, refs=refs, corrects=corrects)
        return await self.post(draft, wait_approval=wait_approval)

    async def reply(
        self, respond_to: str, text: str, *, refs: Sequence[str] = (), corrects: str | None = None
    ) -> Receipt:
        return await self.post(
            Draft(respond_to=respond_to, text=text, refs=refs, corrects=corrects)
        )

    async def post(self, draft: Draft, *, wait_approval: bool = False) -> Receipt:
        """Send or reply. A draft with an `id` of your own is stored once however often posted."""
        args = self.link.calls.draft(draft, approval=self._approval(wait_approval))
        receipt = Receipt.load((await self._wait(self.link.begin("send", args))).result())
        if receipt.reply_to == self._current:
            self._current = None  # the reply has admitted it
        return receipt

    async def ask(
        self,
        to: str,
        text: str,
        *,
        timeout: float = limits.TIMEOUT_DEFAULT,
        subject: str | None = None,
        refs: Sequence[str] = (),
        corrects: str | None = None,
        wait_approval: bool = False,
    ) -> AskResult:
        """Send, and wait for a reply to that message. Check the result's `outcome`."""
        draft = Draft(to=to, text=text, subject=subject, refs=refs, corrects=corrects)
        return (await self.ask_many([draft], timeout=timeout, wait_approval=wait_approval))[0]

    async def ask_many(
        self,
        requests: Iterable[Request],
        *,
        timeout: float = limits.TIMEOUT_DEFAULT,
        wait_approval: bool = False,
        admit: bool = True,
        on_progress: OnProgress | None = None,
    ) -> list[AskResult]:
        """Ask 1 to 30 requests at once: each a `(to, text)`, a `Draft` or a dict of its fields.

        With `admit=False` the replies stay claimed until you `admit` or `release` them.
        """
        drafts = [_as_draft(request) for request in requests]
        limits.check_ask(len(drafts), timeout)
        options = {"timeout": timeout, "approval": self._approval(wait_approval)}
        checked = [
            self.link.calls.draft(draft, progress=bool(on_progress), **options) for draft in drafts
        ]
        calls = [self.link.begin("ask", args) for args in checked]
        try:
            if len(calls) == 1:
                await self._wait(calls[0], on_progress)
            else:
                async with asyncio.TaskGroup() as group:
                    for call in calls:
                        group.create_task(self._wait(call, on_progress))
        except BaseException:
            for call in calls:
                self.link.abandon(call)  # replies that had come go to ordinary intake
            raise
        results = [call.ask_result(alone=len(calls) == 1) for call in calls]
        if admit and (replies := [result.reply.id for result in results if result.reply]):
            self.link.begin("admit", {"ids": replies})
        return results

    async def cancel(self, message_id: str) -> Receipt:
        """Withdraw a message that has not been offered yet; TOO_LATE otherwise."""
        return Receipt.load(await self.link.call("cancel", id=message_id))

    # Receiving

    async def messages(self) -> AsyncIterator[Message]:
        """Each message as it arrives.

        One is admitted when you reply to it, ask for the next, or leave `connect` without an
        error. Otherwise it comes again, marked `redelivered`.
        """
        limit, taken_at = 1, 0.0
        while True:
            self._admit_current()
            if time.monotonic() - taken_at > _AHEAD_SECONDS:
                self._give_back()
                limit = 1
            if not self._ahead:
                self._flush_seen()
                self._ahead.extend(await self.take(limit, wait=None))
                taken_at = time.monotonic()
                limit = min(_AHEAD, 2 * len(self._ahead))
            message = self._ahead.popleft()
            self._current = message.id
            yield message

    async def take(self, limit: int = 1000, *, wait: float | None = 0) -> list[Message]:
        """Claim waiting messages, waiting up to `wait` seconds (None: for ever) for the first.

        Then `admit` them once they are shown, or `release` them.
        """
        taken = await self.link.call("take", limit=limit, wait=wait)
        return [Message.load(message) for message in taken["messages"]]

    async def admit(self, ids: Iterable[str]) -> None:
        await self.link.call("admit", ids=list(ids))

    async def release(self, ids: Iterable[str], *, unseen: bool = False) -> None:
        """Put claimed messages back. They come again marked `redelivered`, unless `unseen`."""
        await self.link.call("release", ids=list(ids), unseen=unseen)

    # Looking. `human=True` asks for the human projection: never hand that to a model.

    async def status(self) -> Status:
        return Status.load(await self.link.call("status"))

    async def watch(self, *, everything: bool = False) -> AsyncIterator[Status]:
        """The status now, and after each change to this session, or to `everything`."""
        revision = None
        while True:
            status = Status.load(await self.link.call("watch", after=revision, all=everything))
            revision = status.revision
            yield status

    async def inspect(
        self,
        id: str | None = None,
        *,
        peer: str | None = None,
        requests: Sequence[str] = (),
        search: str | None = None,
        waiting: bool = False,
        held: bool = False,
        page: int | None = None,
        human: bool = False,
    ) -> View:
        """The overview, or one other view. Pass a view's `next_page` as `page` for more."""
        query = {"id": id, "peer": peer, "requests": list(requests), "search": search}
        which = {"waiting": waiting, "held": held, "page": page, "human": human}
        return View.load(await self.link.call("inspect", **query, **which))

    def pulse(self, busy: bool, tool: str | None = None) -> None:
        """Show peers what this session is doing."""
        pulse(self.link.calls.home, self.id, busy, tool)

    # Control. `session=` acts for another session, which needs a person.

    async def requests(self, *, human: bool = False) -> list[Card]:
        listed = await self.link.call("requests", human=human)
        return [Card.load(card) for card in listed["requests"]]

    async def decide(self, card: Card) -> bool:
        """Show a waiting request to `approve`, and record the answer."""
        yes = await self._ask_human(card)
        await self._control("decide", request=card.id, answer="yes" if yes else "no")
        return yes

    async def pair(self, peer: str, *, session: str | None = None) -> bool:
        """Approve a contact ahead of any message, or again after a revoke. Shows a card."""
        card = (await self._control("pair", peer=peer, session=session))["card"]
        return card is None or await self.decide(Card.load(card))

    async def grant(
        self, seconds: float, *, folder: str | None = None, scope: str | None = None
    ) -> Grant | None:
        """Cover first contacts within a folder or a scope for a while. Shows a card."""
        terms = {"seconds": seconds, "folder": folder and os.path.realpath(folder), "scope": scope}
        if not await self._ask_human(Card.load(await self._control("grant_card", **terms))):
            return None
        return Grant.load(await self._control("grant", **terms))

    async def end_grant(self, grant_id: str) -> None:
        await self._control("end_grant", grant=grant_id)

    async def revoke(self, peer: str | None = None, *, session: str | None = None) -> list[Peer]:
        """Revoke one contact, or all of this session's. Returns the peers."""
        revoked = await self._control("revoke", peer=peer, session=session)
        return [Peer.load(peer) for peer in revoked["peers"]]

    async def pause(self, *, session: str | None = None) -> None:
        await self._control("pause", session=session)

    async def resume(self, *, session: str | None = None) -> None:
        """End Pause and reset the loop guard. Needs a person, so needs `approve=`."""
        await self._control("resume", session=session)

    async def human_input(self) -> None:
        """For agent hosts: the person said something, which resets the loop guard and any No."""
        await self.link.call("human_input")

    async def _control(self, op: str, **args: Any) -> dict[str, Any]:
        return await self.link.call(op, human=self.approve is not None, **args)

    async def _ask_human(self, card: Card) -> bool:
        if not self.approve:
            raise CommsError("HUMAN_REQUIRED", "Only a person can answer a card.")
        return await self.approve(card) is True

    def _approval(self, wait: bool) -> str:
        return "card" if self.approve else "wait" if wait else "none"

    async def _wait(self, call: Call, on_progress: OnProgress | None = None) -> Call:
        await self.link.wait(call, on_progress, or_card=bool(self._approvals))
        if self._approvals and not call.done:
            await self._approvals.wait(call, on_progress)
        return call

    def _admit_current(self) -> None:
        if self._current:
            if not self._seen:
                asyncio.get_running_loop().call_soon(self._flush_seen)
            self._seen.append(self._current)
            self._current = None

    def _flush_seen(self) -> None:
        if self._seen and not self.link.calls.fatal:
            self.link.begin("admit", {"ids": self._seen})
            self._seen = []

    def _give_back(self) -> None:
        if self._ahead:
            ids = [message.id for message in self._ahead]
            self.link.begin("release", {"ids": ids, "unseen": True})
            self._ahead.clear()

    async def _settle(self) -> None:
        """Let the last admissions reach the store. If they cannot, that mail comes again."""
        with contextlib.suppress(CommsError):
            self._flush_seen()
            self._give_back()
            if any(call.op in ("admit", "release") for call in self.link.calls.open.values()):
                await self.link.call("ping")


def _as_draft(request: Request) -> Draft:
    if isinstance(request, Draft):
        return request
    if isinstance(request, Mapping) and "text" in request and Draft._fields >= set(request):
        return Draft(**request)
    if isinstance(request, tuple | list) and len(request) == 2:
        return Draft(to=request[0], text=request[1])
    cause = "A request must be a (to, text) pair, a Draft, or a dict of a Draft's fields."
    raise CommsError("BAD_INPUT", cause)
