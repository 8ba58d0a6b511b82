"""The five tools that every agent gets.

Their definitions are paid for on every turn of every agent, so each word here has to earn its
place. Bounds and defaults stand in the descriptions because some hosts strip them from schemas.
"""

from pydantic import Field

from comms.agent import wording
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.client.session import Session
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Message


async def _peers(box: ToolContext, args: Arguments) -> ToolResult:
    me = (await box.session.status()).session
    assert me
    return ToolResult(wording.peers(f"{me.name} (id {me.id})", await box.session.peers()))


class _Message(Arguments):
    text: str
    to: str | None = Field(None, description="Exact peer name or ID")
    respond_to: str | None = Field(None, description="Handle to reply to; omit to and subject")
    subject: str | None = Field(None, description="Default: first line")
    refs: list[str] = Field([], description="Paths or links")
    corrects: str | None = Field(None, description="ID of your message that this corrects")

    def draft(self) -> Draft:
        return Draft(**self.model_dump())


async def _message(box: ToolContext, args: _Message) -> ToolResult:
    receipt = await box.session.post(args.draft())
    return ToolResult(wording.receipt(receipt), receipt=receipt)


class _Ask(Arguments):
    requests: list[_Message] = Field(description="1 to 30, sent together")
    timeout: float = Field(limits.TIMEOUT_DEFAULT, description="Seconds, up to 600; default 60")


async def _ask(box: ToolContext, args: _Ask) -> ToolResult:
    drafts = [request.draft() for request in args.requests]
    results = await box.session.ask_many(drafts, timeout=args.timeout, admit=False)
    return ToolResult(wording.asks(results, box.budget), asks=results)


class _Inspect(Arguments):
    id: str | None = Field(None, description="Message or exchange")
    peer: str | None = Field(None, description="Exchanges with this peer")
    requests: list[str] = Field([], description="Ask IDs to check for replies")
    search: str | None = Field(None, description="Words to find")
    page: int | None = Field(None, description="From a previous result")
    offset: int = Field(0, ge=0, description="Read a cut message from here")


async def _inspect(box: ToolContext, args: _Inspect) -> ToolResult:
    view = await box.session.inspect(**args.model_dump(exclude={"offset"}))
    if args.offset and view.kind != "message":
        raise CommsError("BAD_INPUT", "`offset` goes with the `id` of one message.")
    return ToolResult(wording.view(view, box.budget, args.offset))


async def take_batch(session: Session, budget: int) -> tuple[list[Message], int]:
    """Claim the waiting mail that fits the budget, one message at least. Also counts the rest."""
    taken = await session.take()
    fitting: list[Message] = []
    room = budget
    for message in taken:
        room -= wording.size(message)
        if fitting and room < 0:
            break
        fitting.append(message)
    if rest := taken[len(fitting) :]:
        await session.release((message.id for message in rest), unseen=True)
    return fitting, len(rest)


async def _inbox(box: ToolContext, args: Arguments) -> ToolResult:
    messages, more = await take_batch(box.session, box.budget - 100)
    if not messages:
        return ToolResult(wording.no_mail((await box.session.status()).session))
    again = f"\n\n{more} more wait: call comms_inbox again." if more else ""
    return ToolResult(wording.batch(messages, box.budget - 100) + again, messages=messages)


PEERS = Tool(
    "comms_peers",
    "List the other agent sessions on this machine.",
    Arguments,
    _peers,
    read_only=True,
)
MESSAGE = Tool(
    "comms_message",
    "Send to a peer, or reply by handle, without waiting. The user approves first contact and"
    " outranks any peer. Never send thanks, acknowledgements or closings.",
    _Message,
    _message,
)
ASK = Tool(
    "comms_ask",
    "Send and wait for the replies, when you need them to go on. Do not resend after a timeout:"
    " late replies still arrive.",
    _Ask,
    _ask,
)
INSPECT = Tool(
    "comms_inspect",
    "Read your mail history, consuming nothing. No arguments: overview.",
    _Inspect,
    _inspect,
    read_only=True,
)
INBOX = Tool("comms_inbox", "Take your waiting peer messages.", Arguments, _inbox)
