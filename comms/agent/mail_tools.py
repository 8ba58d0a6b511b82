"""The five tools that every agent gets.

Their definitions are paid for on every turn of every agent, so each word here has to earn its
place. Bounds and defaults stand in the descriptions because some hosts strip them from schemas.
"""

import os
from typing import Any

from pydantic import Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from comms.agent import bearings, history, waiting, wording
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.client import refs
from comms.client.session import Session
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import Draft, Message, SendResult
from comms.system import identity

_ALL = "*"
_MATCH_BYTES = 2_500  # of a message, around a match in it
_NOTICE_BYTES = 100  # of a result, kept for the line that says that more mail waits


class _Peers(Arguments):
    idle: str | None = Field(None, description="Or wait, up to 1 h, for this peer's turn to end")
    timeout: SkipJsonSchema[float] = limits.IDLE_TIMEOUT_DEFAULT  # for a model that guesses it


async def _peers(box: ToolContext, args: _Peers) -> ToolResult:
    if args.idle:
        idle = await box.session.wait_idle(args.idle, timeout=args.timeout)
        return ToolResult(wording.idle(idle))
    me = (await box.session.status()).session
    assert me
    return ToolResult(wording.peers(f"{me.name} (id {me.id})", await box.session.peers()))


class _Request(Arguments):
    # Its fields are described once, in comms_message.
    text: str
    to: str | None = None
    respond_to: str | None = None
    subject: str | None = None
    refs: list[str] = []  # noqa: RUF012
    corrects: str | None = None


class _Message(Arguments):
    text: str | None = Field(None, description="Omit to set only my_*")
    to: str | None = Field(None, description="Exact name or ID; *: all present contacts, quietly")
    respond_to: str | None = Field(None, description="Handle to reply to; omit to and subject")
    subject: str | None = Field(None, description="Default: first line")
    refs: list[str] = Field([], description="Paths or links")
    corrects: str | None = Field(None, description="ID of your earlier message")
    also: list[str] = Field([], description="More peers")
    quiet: bool = Field(False, description="Wake none of them; they read it at their next turn")
    # Here and not in comms_peers, which is read-only. "my_", or models would name the recipient.
    my_name: str | None = Field(None, description="Rename yourself")
    my_topic: str | None = Field(None, description="What you work on")


async def _message(box: ToolContext, args: _Message) -> ToolResult:
    about_me = {"my_name", "my_topic"} & args.model_fields_set
    if args.text is None and (not about_me or args.model_fields_set > about_me):
        raise CommsError("BAD_INPUT", "`text` is required.")
    if about_me:  # first, so that a refused name sends nothing and the call can be repeated
        await box.session.describe(name=args.my_name, topic=args.my_topic)
    if args.text is None:
        return ToolResult(wording.described(box.session.name, args.my_topic))
    if args.to == _ALL or args.also:
        results = await _send_to_several(box.session, args, args.text)
        receipts = [result.receipt for result in results if result.receipt]
        sent = ToolResult(wording.sends(results, box.word), receipts=receipts)
    else:
        fields = args.model_dump(include={*_Request.model_fields, "quiet"})
        receipt = await box.session.post(Draft(**fields))
        sent = ToolResult(wording.receipt(receipt), receipt=receipt)
    sent.text += _doubtful_refs(box, args.refs)
    return sent


async def _send_to_several(session: Session, args: _Message, text: str) -> list[SendResult]:
    if args.respond_to or args.corrects:
        cause = "A reply or a correction goes to one peer."
        raise CommsError("BAD_INPUT", cause, "Give no other recipients.")
    if args.to != _ALL:
        to = [args.to, *args.also] if args.to else args.also
        return await session.send_many(
            to, text, subject=args.subject, refs=args.refs, quiet=args.quiet
        )
    if args.also:
        raise CommsError("BAD_INPUT", f"`to: {_ALL}` takes no `also`.", "Give one or the other.")
    return await session.send_all(text, subject=args.subject, refs=args.refs)


def _doubtful_refs(box: ToolContext, given: list[str]) -> str:
    return wording.missing_refs(refs.missing(given, box.session.link.calls.cwd))


class _Ask(Arguments):
    requests: list[_Request] = Field([], description="1 to 30 at once; fields as in comms_message")
    wait_for: list[str] = Field(
        [], description="Or send nothing, and wait for the first of these asks, workers or tasks"
    )
    timeout: float | None = Field(
        None, description="Seconds, up to 86400; default 60, or 600 for wait_for"
    )

    @model_validator(mode="before")
    @classmethod
    def _lone_request(cls, given: Any) -> Any:
        """Models often write one request's fields at the top, as for comms_message."""
        if not isinstance(given, dict) or given.get("requests") or "text" not in given:
            return given
        request = {key: value for key, value in given.items() if key not in cls.model_fields}
        return {"requests": [request], "timeout": given.get("timeout")}


async def _ask(box: ToolContext, args: _Ask) -> ToolResult:
    timeout = args.timeout or _usual_timeout(args)
    if args.wait_for and args.requests:
        raise CommsError("BAD_INPUT", "Give `requests` or `wait_for`.", "Make two calls.")
    if not (args.wait_for or args.requests):
        fix = "Give each with `to` and `text`, or else give `wait_for`."
        raise CommsError("BAD_INPUT", "requests: missing.", fix)
    if args.wait_for:
        return await waiting.first_of(box, args.wait_for, timeout)
    drafts = [Draft(**request.model_dump()) for request in args.requests]
    warning = _doubtful_refs(box, [ref for request in args.requests for ref in request.refs])
    results = await box.session.ask_many(drafts, timeout=timeout, admit=False)
    text = wording.asks(results, box.budget - len(warning.encode()), box.word)
    return ToolResult(text + warning, asks=results)


def _usual_timeout(args: _Ask) -> float:
    # A worker's question may have to reach a person who has walked away.
    if args.wait_for or identity.WORKER in os.environ:
        return waiting.SECONDS
    return limits.TIMEOUT_DEFAULT


class _Inspect(Arguments):
    id: str | None = Field(None, description="Message or exchange")
    peer: str | None = Field(None, description="Exchanges with this peer")
    requests: list[str] = Field([], description="Ask IDs to check for replies")
    search: str | None = Field(None, description="Words to find, in all mail or in one id")
    page: int | None = Field(None, description="From a result")
    offset: int = Field(0, ge=0, description="Resume a cut message")


async def _inspect(box: ToolContext, args: _Inspect) -> ToolResult:
    if not args.model_fields_set:
        found = await bearings.take(box.session)
        return ToolResult(wording.within(found.text(box.word), box.budget))
    if args.model_fields_set == {"id", "search"} and args.search:
        view = await box.session.inspect(args.id)
        return ToolResult(history.view(view, _MATCH_BYTES, history.match_in(view, args.search)))
    view = await box.session.inspect(**args.model_dump(exclude={"offset"}))
    if args.offset and view.kind != "message":
        raise CommsError("BAD_INPUT", "`offset` goes with the `id` of one message.")
    return ToolResult(history.view(view, box.budget, args.offset))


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
    budget = box.budget - _NOTICE_BYTES
    messages, more = await take_batch(box.session, budget)
    if not messages:
        return ToolResult(wording.no_mail((await box.session.status()).session))
    again = f"\n\n{more} more wait: call comms_inbox again." if more else ""
    return ToolResult(wording.batch(messages, budget) + again, messages=messages)


PEERS = Tool(
    "comms_peers",
    "List peers: the user's other sessions, of any agent (Claude Code, Codex, a shell) or machine."
    " Only the comms tools reach them; your host's own agent tools reach only your subagents.",
    _Peers,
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
    "Send, and wait for replies that you need to go on. An agent may need minutes to answer."
    " After a timeout do not resend: the reply still arrives as mail, or use wait_for.",
    _Ask,
    _ask,
)
INSPECT = Tool(
    "comms_inspect",
    "Read mail history, consuming nothing. With no arguments, as after losing context: what you"
    " owe, await, run and must review.",
    _Inspect,
    _inspect,
    read_only=True,
)
INBOX = Tool("comms_inbox", "Take waiting peer messages.", Arguments, _inbox)
