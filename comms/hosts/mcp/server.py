"""`comms mcp`: the agent tools over MCP, on stdin and stdout."""

import contextlib
import json
from collections.abc import Callable, Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from comms import __version__
from comms.agent import tools, wording
from comms.hosts.description import Description
from comms.hosts.dialect import Dialect, dialect_of
from comms.hosts.events import HOOK_TOOL, WAIT, Event
from comms.hosts.hooks import listener
from comms.hosts.mcp import dialog
from comms.hosts.mcp.any_client import ANY_CLIENT
from comms.hosts.mcp.conversation import Conversation
from comms.hosts.mcp.conversations import Conversations
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system.config import ConfigFile
from comms.system.home import Home

Context = ServerRequestContext[Any]
Result = types.CallToolResult | types.InputRequiredResult

_CARD = "card"


async def serve(
    home: Home,
    host: Description,
    session: str | None,
    name: str | None,
    draw: Callable[[Card], str],
) -> None:
    """A host's plugin names its `host`, and its hooks then report the sessions and their turns."""
    dialect = Dialect() if host is ANY_CLIENT else dialect_of(host)
    conversations = Conversations(home, host, dialect, session, name)
    calls = _Handlers(home, conversations, host, dialect, draw)
    server = Server(
        "comms", version=__version__, on_list_tools=calls.list_tools, on_call_tool=calls.call_tool
    )
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(conversations.close)
        # A host may not start if its server failed to. Each tool call gives the cause instead.
        with contextlib.suppress(CommsError):
            if host is ANY_CLIENT:
                await conversations.get()
            else:
                listening = listener.listening(home, dialect.host_pid(), calls.on_event)
                await stack.enter_async_context(listening)
        reader, writer = await stack.enter_async_context(stdio_server())
        await server.run(reader, writer, server.create_initialization_options())


class _Handlers:
    def __init__(
        self,
        home: Home,
        conversations: Conversations,
        host: Description,
        dialect: Dialect,
        draw: Callable[[Card], str],
    ) -> None:
        self._home, self._conversations, self._draw = home, conversations, draw
        self._host, self._dialect = host, dialect

    async def on_event(self, event: Event) -> listener.Output:
        answer = await self._conversations.on_event(event)
        if event.name != WAIT:
            return self._dialect.write(event, answer)
        return {"wake": answer.wake} if answer.wake else {}

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        always = {"_meta": {"anthropic/alwaysLoad": True}}  # else a wake costs a search first
        return types.ListToolsResult(
            tools=[
                types.Tool.model_validate(tool.definition() | always)
                for tool in tools.listed(ConfigFile(self._home), inbox=True)
            ]
        )

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Result:
        meta: Mapping[str, Any] = context.meta or {}
        session = self._dialect.session_of(meta)
        try:
            if params.name == HOOK_TOOL and self._dialect.is_hook_call(meta):
                return await self._hook(params.arguments or {}, session)
            return await self._advance(context, params, await self._conversations.get(session))
        except CommsError as error:
            return _text(wording.error(error), failed=True)

    async def _hook(self, payload: dict[str, Any], session: str) -> Result:
        event = self._dialect.read(payload)
        answer = await self.on_event(event) if session in ("", event.session) else {}
        return _text(json.dumps(answer))

    async def _advance(
        self,
        context: Context,
        params: types.CallToolRequestParams,
        conversation: Conversation,
    ) -> Result:
        """Run a call, or go on with one that showed a card, up to its next card or its end."""
        if params.request_state is None:
            job = conversation.begin(
                params.name, params.arguments or {}, context.meta or {}, self._can_ask(context)
            )
        elif asking := conversation.asking(params.request_state):
            job = asking
            job.answer(dialog.verdict((params.input_responses or {}).get(_CARD)))
        else:
            raise CommsError("CARD_VOID", "That card was withdrawn, so its answer did nothing.")
        try:
            while isinstance(step := await job.next(), Card):
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    conversation.park(job)
                    return self._question(step, job.token)
                job.answer(await self._elicit(context, step))
        except BaseException:
            conversation.abort(job)
            raise
        conversation.finish(job, step)
        return _text(step.text, failed=step.error is not None)

    def _question(self, card: Card, token: str) -> Result:
        form = types.ElicitRequestFormParams(
            message=self._draw(card), requested_schema=dialog.SCHEMA
        )
        return types.InputRequiredResult(
            input_requests={_CARD: types.ElicitRequest(params=form)}, request_state=token
        )

    async def _elicit(self, context: Context, card: Card) -> bool | None:
        """Before 2026-07-28, the server put the question in a request of its own."""
        try:
            form = self._draw(card), dialog.SCHEMA, context.request_id
            return dialog.verdict(await context.session.elicit_form(*form))
        except MCPError:
            return None

    def _can_ask(self, context: Context) -> bool:
        if self._host.card == "none" or not self._dialect.can_ask(context.meta or {}):
            return False
        capabilities = context.session.client_capabilities
        if not capabilities or (elicitation := capabilities.elicitation) is None:
            return False
        return elicitation.form is not None or elicitation.url is None


def _text(text: str, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
