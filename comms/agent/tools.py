"""The agent tools, defined once for every host.

Their definitions are paid for on every turn of every agent, so each word here has to earn its
place. Bounds and defaults stand in the descriptions because some hosts strip them from schemas.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from comms.agent import wording
from comms.client.session import Session
from comms.protocol import limits
from comms.protocol.errors import CommsError
from comms.protocol.records import AskResult, Draft, Message, Receipt
from comms.protocol.validation import explain
from comms.system.config import ConfigFile

_SCHEMA_KEYS = ("type", "description", "enum", "items", "properties", "required")


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


@dataclass
class ToolResult:
    """`text` is for the model. The records are for a host that draws cards."""

    text: str
    error: CommsError | None = None
    asks: Sequence[AskResult] = ()
    messages: Sequence[Message] = ()
    receipt: Receipt | None = None

    @property
    def claimed(self) -> list[str]:
        """The messages in `text`. Admit them once the model has it, or else release them."""
        replies = [result.reply for result in self.asks if result.reply]
        return [message.id for message in (*self.messages, *replies)]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    model: type[BaseModel]
    run: Callable[[Toolbox, Any], Awaitable[ToolResult]]  # gets an instance of `model`

    def definition(self) -> dict[str, Any]:
        schema = self.model.model_json_schema()
        lean = _lean(schema, schema.get("$defs", {}))
        lean.pop("description", None)
        return {"name": self.name, "description": self.description, "inputSchema": lean}


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Pydantic's schema without titles, defaults, `$defs`, or the `anyOf` of an optional field."""
    if options := schema.get("anyOf"):
        schema = {**options[0], **schema}
    if reference := schema.get("$ref"):
        schema = {**definitions[reference.rpartition("/")[2]], **schema}
    lean = {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    if "properties" in lean:
        lean["properties"] = {k: _lean(v, definitions) for k, v in lean["properties"].items()}
    return lean


class Toolbox:
    """The tools of one session. `budget` is the most bytes that the host takes in a result."""

    def __init__(self, session: Session, inbox: bool = False, budget: int = wording.BUDGET) -> None:
        self.session, self.budget = session, budget
        self.tools = {
            tool.name: tool for tool in listed(ConfigFile(session.link.calls.home), inbox)
        }

    def definitions(self) -> list[dict[str, Any]]:
        return [tool.definition() for tool in self.tools.values()]

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """A failure is a result too, with its cause and next action in `text`."""
        try:
            if not (tool := self.tools.get(name)):
                raise CommsError("USAGE", f"There is no tool {name!r}.", "Use one that is listed.")
            try:
                # Some models fill in every optional field with null.
                given = {key: value for key, value in arguments.items() if value is not None}
                parsed = tool.model.model_validate(given)
            except ValidationError as error:
                raise CommsError("BAD_INPUT", f"{explain(error, tool.model)}.") from None
            return await tool.run(self, parsed)
        except CommsError as error:
            return ToolResult(wording.error(error), error)


def listed(config: ConfigFile, inbox: bool) -> list[Tool]:
    """The tools that a host offers. `inbox` is for hosts that cannot be handed a message."""
    tools = [PEERS, MESSAGE, ASK, INSPECT, *([INBOX] if inbox else [])]
    if getattr(config.lenient(), "team_tools", False):
        from comms.agent import task_tool, worker_tool

        tools += [worker_tool.TOOL, task_tool.TOOL]
    return tools


async def _peers(box: Toolbox, args: Arguments) -> ToolResult:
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


async def _message(box: Toolbox, args: _Message) -> ToolResult:
    receipt = await box.session.post(args.draft())
    return ToolResult(wording.receipt(receipt), receipt=receipt)


class _Ask(Arguments):
    requests: list[_Message] = Field(description="1 to 30, sent together")
    timeout: float = Field(limits.TIMEOUT_DEFAULT, description="Seconds, up to 600; default 60")


async def _ask(box: Toolbox, args: _Ask) -> ToolResult:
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


async def _inspect(box: Toolbox, args: _Inspect) -> ToolResult:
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


async def _inbox(box: Toolbox, args: Arguments) -> ToolResult:
    messages, more = await take_batch(box.session, box.budget - 100)
    if not messages:
        return ToolResult(wording.no_mail((await box.session.status()).session))
    again = f"\n\n{more} more wait: call comms_inbox again." if more else ""
    return ToolResult(wording.batch(messages, box.budget - 100) + again, messages=messages)


PEERS = Tool("comms_peers", "List the other agent sessions on this machine.", Arguments, _peers)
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
)
INBOX = Tool("comms_inbox", "Take your waiting peer messages.", Arguments, _inbox)
