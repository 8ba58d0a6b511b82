"""The calls that change who a session is: its name, its topic, and which session it continues."""

from comms.client.approvals import Approve
from comms.client.caller import Caller
from comms.client.link import Link
from comms.protocol.errors import CommsError
from comms.protocol.operations.connection import Ping
from comms.protocol.operations.sessions import Continue, Forget, Rename, SetTopic
from comms.protocol.records import Peer


class Naming(Caller):
    """A base of `Session`."""

    def __init__(self, link: Link, approve: Approve | None) -> None:
        super().__init__(link, approve)
        self._offered = False

    async def describe(self, name: str | None = None, topic: str | None = None) -> None:
        """Say who this session is, as its agent may: the name must be unused, and not a person's.

        The topic is one line, which contacts see in `peers`. An empty one clears it.
        """
        if topic is not None:
            await self.link.request(SetTopic(topic=topic))
        if name is not None:
            self.name = (await self.link.request(Rename(name=name, by_agent=True))).name

    async def forget(self, peer: str, *, human: bool = False) -> Peer:
        """Take an offline session off the lists. Its mail and contacts stay. No agent can."""
        return await self.link.request(Forget(peer=peer, human=human))

    async def continue_as(self, peer: str) -> bool:
        """Show the card for taking over an offline session. After Yes, `id` is that session's."""
        if not self.approve:
            raise CommsError("HUMAN_REQUIRED", "Only a person can continue another session.")
        return await self._continue(Continue(peer=peer, approval="card", human=True))

    async def offer_continue(self, *, again: bool = False) -> bool:
        """After /clear, show the card for continuing the session before it, if that is still open.

        It asks once, unless `again`. With nobody to ask, the card is left for `comms approve`.
        """
        state = self.link.calls.welcome and self.link.calls.welcome.status.session
        if not (state and state.continuing) or (self._offered and not again):
            return False
        self._offered = True
        try:
            return await self._continue(Continue(approval=self._approval(False)))
        except CommsError as error:
            if error.code not in ("APPROVAL_REQUIRED", "CARD_VOID"):
                raise
            return False

    async def _continue(self, request: Continue) -> bool:
        before = self.id
        call = await self._wait(self.link.start(request))
        if call.error and call.error.code == "DECLINED":
            return False
        call.result()
        await self.link.request(Ping())  # it is answered after the hello of the new connection
        return self.id != before
