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
from comms.hosts.hooks import door
from comms.hosts.hooks.events import HOOK_TOOL, Event
from comms.hosts.mcp import dialog
from comms.hosts.mcp.seat import Seat
from comms.hosts.mcp.seats import Seats
from comms.hosts.plugin import dig
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system.config import ConfigFile
from comms.system.home import Home

Context = ServerRequestContext[Any]
Result = types.CallToolResult | types.InputRequiredResult

_CARD = "card"
_UNATTENDED = ("bypassPermissions", "dontAsk")  # modes in which Codex closes dialogs by itself


async def serve(
    home: Home, host: str | None, session: str | None, name: str | None, draw: Callable[[Card], str]
) -> None:
    """`host` is given by the plugin, whose hooks then report the sessions and their turns."""
    seats = Seats(home, host, session, name)
    calls = _Handlers(home, seats, host, draw)
    server = Server(
        "comms", version=__version__, on_list_tools=calls.list_tools, on_call_tool=calls.call_tool
    )
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(seats.close)
        # Codex would not start if its server failed to. Each tool call gives the cause instead.
        with contextlib.suppress(CommsError):
            if host:
                await stack.enter_async_context(door.listening(home, seats.on_event))
            else:
                await seats.get()
        reader, writer = await stack.enter_async_context(stdio_server())
        await server.run(reader, writer, server.create_initialization_options())


class _Handlers:
    def __init__(
        self, home: Home, seats: Seats, host: str | None, draw: Callable[[Card], str]
    ) -> None:
        self._home, self._seats, self._host, self._draw = home, seats, host, draw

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
        thread = str(meta.get("threadId") or "") if self._host == "codex" else ""
        call = str(meta.get("callId") or meta.get("claudecode/toolUseId") or "")
        try:
            # Only a model's calls have an ID, so no model can report a person's input.
            if params.name == HOOK_TOOL and thread and not call:
                return await self._hook(params.arguments or {}, thread)
            return await self._advance(context, params, await self._seats.get(thread), call)
        except CommsError as error:
            return _text(wording.error(error), failed=True)

    async def _hook(self, payload: dict[str, Any], thread: str) -> Result:
        event = Event.of(payload, payload.get("permission_mode") not in _UNATTENDED)
        answer = await self._seats.on_event(event) if event.session == thread else {}
        return _text(json.dumps(answer))

    async def _advance(
        self, context: Context, params: types.CallToolRequestParams, seat: Seat, call: str
    ) -> Result:
        """Run a call, or go on with one that showed a card, up to its next card or its end."""
        if params.request_state is None:
            job = seat.begin(params.name, params.arguments or {}, call, _can_ask(context))
        elif asking := seat.asking(params.request_state):
            job = asking
            job.answer(dialog.verdict((params.input_responses or {}).get(_CARD)))
        else:
            raise CommsError("CARD_VOID", "That card was withdrawn, so its answer did nothing.")
        try:
            while isinstance(step := await job.next(), Card):
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    seat.park(job)
                    return self._question(step, job.token)
                job.answer(await self._elicit(context, step))
        except BaseException:
            seat.abort(job)
            raise
        seat.finish(job, step)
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


def _can_ask(context: Context) -> bool:
    # `codex exec` offers forms and cancels each, just as a person's Esc does.
    if dig(context.meta, "x-codex-turn-metadata", "turn_trigger") == "exec":
        return False
    capabilities = context.session.client_capabilities
    elicitation = capabilities.elicitation if capabilities else None
    return elicitation is not None and (elicitation.form is not None or elicitation.url is None)


def _text(text: str, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
