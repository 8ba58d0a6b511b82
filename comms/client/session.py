"""The Python client: `comms.connect()` and the session that it gives."""

import contextlib
import functools
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from comms.client import recipients
from comms.client.approvals import Approve
from comms.client.link import Link, OnProgress
from comms.client.naming import Naming
from comms.client.pulse import pulse
from comms.client.standing import while_it_stands
from comms.client.streams import Messages, Statuses
from comms.protocol import limits, reminders
from comms.protocol.errors import CommsError
from comms.protocol.operations import consent
from comms.protocol.operations.connection import GetStatus, Ping
from comms.protocol.operations.inspection import Inspect
from comms.protocol.operations.mail import Admit, Cancel, Take, WaitOn
from comms.protocol.operations.sessions import Hello, ListPeers, Rename
from comms.protocol.operations.turns import EndTurn, Idle, StartTurn, WaitIdle
from comms.protocol.records import (
    AskResult,
    Card,
    Draft,
    Grant,
    Message,
    Peer,
    Receipt,
    SendResult,
    Status,
    View,
)
from comms.system import folders, identity
from comms.system.home import Home

if TYPE_CHECKING:
    from comms.client.tasks import Tasks
    from comms.client.workers import Workers

Request = Draft | tuple[str, str] | Mapping[str, Any]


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
    hello = Hello(
        **identity.surroundings(),
        session=f"s-{os.urandom(4).hex()}" if session_id is None else session_id,
        name=name,
        receiver=receiver,
        via="python",
    )
    if receiver:
        hello.kind, hello.agent = "python", agent
    async with attach(hello, Home(home), approve) as session:
        yield session


@contextlib.asynccontextmanager
async def attach(
    hello: Hello | dict[str, Any], home: Home, approve: Approve | None = None
) -> AsyncIterator["Session"]:
    """`connect` for front ends, which write their own hello (see docs/reference/protocol.md)."""
    link = Link(hello, home)
    try:
        await link.request(Ping())
        session = Session(link, approve)
        try:
            yield session
            session._mail.admit_in_hand()
        finally:
            await session._settle()
    finally:
        await link.close()


class Session(Naming):
    """One session's calls. Any number may run at once. Failures raise `CommsError`."""

    def __init__(self, link: Link, approve: Approve | None) -> None:
        super().__init__(link, approve)
        self._mail = Messages(link)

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
        listing = ListPeers(known=known, everywhere=everywhere, human=human)
        return (await self.link.request(listing)).peers

    async def rename(self, name: str) -> None:
        self.name = (await self.link.request(Rename(name=name))).name

    async def send(
        self,
        to: str,
        text: str,
        *,
        subject: str | None = None,
        refs: Sequence[str] = (),
        corrects: str | None = None,
        quiet: bool = False,
        wait_approval: bool = False,
    ) -> Receipt:
        """Returns once the message is committed. Its `state` is `stored` or `held`, not "read".

        A `quiet` message wakes no model, which reads it at its next turn.
        """
        draft = Draft(to=to, text=text, subject=subject, refs=refs, corrects=corrects, quiet=quiet)
        return await self.post(draft, wait_approval=wait_approval)

    async def send_many(
        self,
        to: Sequence[str],
        text: str,
        *,
        subject: str | None = None,
        refs: Sequence[str] = (),
        quiet: bool = False,
        wait_approval: bool = False,
    ) -> list[SendResult]:
        """Send to 1 to 30 peers. Each has its own message and outcome, in order."""
        draft = Draft(text=text, subject=subject, refs=refs, quiet=quiet)
        return await self._send_each(recipients.named(to), draft, wait_approval)

    async def send_all(
        self, text: str, *, subject: str | None = None, refs: Sequence[str] = (), wake: bool = False
    ) -> list[SendResult]:
        """Send to every present, approved contact: quietly, unless `wake`. It shows no card."""
        draft = Draft(text=text, subject=subject, refs=refs, quiet=not wake)
        return await self._send_each(recipients.present_contacts(await self.peers()), draft, False)

    async def _send_each(
        self, everyone: list[recipients.Recipient], draft: Draft, wait_approval: bool
    ) -> list[SendResult]:
        approval = self._approval(wait_approval)
        sends = [self.link.calls.sending(each.address(draft), approval) for each in everyone]
        calls = [self.link.start(send) for send in sends]
        await self._wait_all(calls)
        return [call.send_result(each.label) for call, each in zip(calls, everyone, strict=True)]

    async def reply(
        self,
        respond_to: str,
        text: str,
        *,
        refs: Sequence[str] = (),
        corrects: str | None = None,
        quiet: bool = False,
    ) -> Receipt:
        draft = Draft(respond_to=respond_to, text=text, refs=refs, corrects=corrects, quiet=quiet)
        return await self.post(draft)

    async def post(self, draft: Draft, *, wait_approval: bool = False) -> Receipt:
        """Send or reply. A draft with an `id` of your own is stored once however often posted."""
        send = self.link.calls.sending(draft, self._approval(wait_approval))
        receipt = send.read((await self._wait(self.link.start(send))).result())
        self._mail.answered(receipt.reply_to)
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
        approval, progress = self._approval(wait_approval), bool(on_progress)
        # All are checked before the first goes out.
        asks = [self.link.calls.asking(draft, approval, timeout, progress) for draft in drafts]
        calls = [self.link.start(ask) for ask in asks]
        await self._wait_all(calls, on_progress)
        results = [call.ask_result(alone=len(calls) == 1) for call in calls]
        if admit and (replies := [result.reply.id for result in results if result.reply]):
            self.link.tell(Admit(ids=replies))
        return results

    async def wait_on(
        self, request_id: str, *, timeout: float = limits.TIMEOUT_DEFAULT, admit: bool = True
    ) -> Message:
        """Wait for the reply to a message that you have sent, such as an ask that timed out."""
        reply = (await self.link.request(WaitOn(request=request_id, timeout=timeout))).reply
        if admit:
            self.link.tell(Admit(ids=[reply.id]))
        return reply

    async def cancel(self, message_id: str) -> Receipt:
        """Withdraw a message that has not been offered yet; TOO_LATE otherwise."""
        return await self.link.request(Cancel(id=message_id))

    # Receiving

    def messages(self) -> Messages:
        """Each message as it arrives. A timeout or a cancelled step does not end the iterator.

        One is admitted when you reply to it, ask for the next, or leave `connect` without an
        error. Otherwise it comes again, marked `redelivered`.
        """
        return self._mail

    async def take(self, limit: int = 1000, *, wait: float | None = 0) -> list[Message]:
        """Claim waiting messages, waiting up to `wait` seconds (None: for ever) for the first.

        Then `admit` them once they are shown, or `release` them.
        """
        return (await self.link.request(Take(limit=limit, wait=wait))).messages

    # Turns

    async def wait_idle(self, peer: str, *, timeout: float = limits.IDLE_TIMEOUT_DEFAULT) -> Idle:
        """Wait until that contact's turn ends. Fails with TIMEOUT, or PEER_OFFLINE if it leaves."""
        return await self.link.request(WaitIdle(peer=peer, timeout=timeout))

    async def turn_started(self) -> None:
        """For agent hosts: the model has begun to work."""
        await self.link.request(StartTurn())

    async def turn_ended(self, *, can_remind: bool = True, interrupted: bool = False) -> str | None:
        """For agent hosts: the model has stopped. Admit the mail that it has read first.

        If this gives words, an ask is unanswered and the turn is not over: give them to the model,
        and call this again when it next stops. `interrupted` says that it did not stop by choice.
        """
        self._mail.settle()
        end = EndTurn(key=os.urandom(8).hex(), can_remind=can_remind, interrupted=interrupted)
        handles = (await self.link.request(end)).remind
        return reminders.words(handles) if handles else None

    # Looking. `human=True` asks for the human projection: never hand that to a model.

    async def status(self) -> Status:
        return await self.link.request(GetStatus())

    def watch(self, *, everything: bool = False) -> Statuses:
        """The status now, and after each change to this session, or to `everything`."""
        return Statuses(self.link, everything)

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
        query = Inspect(
            id=id,
            peer=peer,
            requests=list(requests),
            search=search,
            waiting=waiting,
            held=held,
            page=page,
            human=human,
        )
        return await self.link.request(query)

    def pulse(self, busy: bool, tool: str | None = None) -> None:
        """Show peers what this session is doing."""
        pulse(self.link.calls.home, self.id, busy, tool)

    # Control. `session=` acts for another session, which needs a person.

    async def requests(self, *, human: bool = False) -> list[Card]:
        return (await self.link.request(consent.ListRequests(human=human))).requests

    async def decide(self, card: Card) -> bool:
        """Show a waiting request to `approve`, and record the answer.

        If it is answered elsewhere first, `approve` is cancelled and this raises CARD_VOID.
        """
        yes = await while_it_stands(self.link, card.id, self._ask_human(card))
        decision = consent.Decide(request=card.id, answer="yes" if yes else "no", human=True)
        await self.link.request(decision)
        return yes

    async def pair(self, peer: str, *, session: str | None = None) -> bool:
        """Approve a contact ahead of any message, or again after a revoke. Shows a card."""
        pair = consent.Pair(peer=peer, session=session, human=self._attended)
        card = (await self.link.request(pair)).card
        return card is None or await self.decide(card)

    async def grant(
        self, seconds: float, *, folder: str | None = None, scope: str | None = None
    ) -> Grant | None:
        """Cover first contacts within a folder or a scope for a while. Shows a card."""
        folder = folder and folders.real(folder)
        card = await self.link.request(
            consent.GetGrantCard(seconds=seconds, folder=folder, scope=scope, human=self._attended)
        )
        if not await self._ask_human(card):
            return None
        grant = consent.MakeGrant(seconds=seconds, folder=folder, scope=scope, human=True)
        return await self.link.request(grant)

    async def end_grant(self, grant_id: str) -> None:
        await self.link.request(consent.EndGrant(grant=grant_id, human=self._attended))

    async def revoke(self, peer: str | None = None, *, session: str | None = None) -> list[Peer]:
        """Revoke one contact, or all of this session's. Returns the peers."""
        revoke = consent.Revoke(peer=peer, session=session, human=self._attended)
        return (await self.link.request(revoke)).peers

    async def pause(self, *, session: str | None = None) -> None:
        await self.link.request(consent.Pause(session=session, human=self._attended))

    async def resume(self, *, session: str | None = None) -> None:
        """End Pause and reset the loop guard. Needs a person, so needs `approve=`."""
        await self.link.request(consent.Resume(session=session, human=self._attended))

    async def human_input(self) -> None:
        """For agent hosts: the person said something, which resets the loop guard and any No."""
        await self.link.request(consent.HumanInput())

    @property
    def _attended(self) -> bool:
        return self.approve is not None

    async def _ask_human(self, card: Card) -> bool:
        if not self.approve:
            raise CommsError("HUMAN_REQUIRED", "Only a person can answer a card.")
        return await self.approve(card) is True

    async def _settle(self) -> None:
        """Let the last admissions reach the store. If they cannot, that mail comes again."""
        with contextlib.suppress(CommsError):
            self._mail.settle()
            if any(call.op in ("admit", "release") for call in self.link.calls.open.values()):
                await self.link.request(Ping())


def _as_draft(request: Request) -> Draft:
    if isinstance(request, Draft):
        return request
    if isinstance(request, Mapping):
        return Draft(**request)
    if isinstance(request, tuple | list) and len(request) == 2:
        return Draft(to=request[0], text=request[1])
    cause = "A request must be a (to, text) pair, a Draft, or a dict of a Draft's fields."
    raise CommsError("BAD_INPUT", cause)
