"""`comms mcp`: the agent tools over MCP, on stdin and stdout.

This file speaks the protocol. conversations.py finds the conversation that a request or a hook
belongs to, and that does the rest.
"""

import asyncio
import contextlib
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from comms import __version__
from comms.agent import tools, wording
from comms.hosts.description import Description
from comms.hosts.dialect import Dialect, dialect_of
from comms.hosts.events import HOOK_TOOL, WAIT, Event
from comms.hosts.hooks import listener
from comms.hosts.mcp import dialog, eras, shown
from comms.hosts.mcp.any_client import ANY_CLIENT
from comms.hosts.mcp.conversation import Conversation
from comms.hosts.mcp.conversations import Conversations
from comms.hosts.mcp.dialog import Job
from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.records import Card
from comms.system.config import ConfigFile
from comms.system.home import Home

Context = ServerRequestContext[Any]
Result = types.CallToolResult | types.InputRequiredResult
DrawCard = Callable[[Card], str | None]  # None if the host cannot show enough of it

_CARD = "card"
# Clients end a call that has been silent for a while, commonly 30 or 60 seconds.
_FIRST_PROGRESS_SECONDS, _PROGRESS_SECONDS = 1, 10


async def serve(
    home: Home,
    host: Description,
    session: str | None,
    name: str | None,
    draw_card: DrawCard,
    draw_mail: shown.Draw,
) -> None:
    """A host's plugin names its `host`, and its hooks then report the sessions and their turns."""
    dialect = Dialect() if host is ANY_CLIENT else dialect_of(host)
    conversations = Conversations(home, host, dialect, draw_mail, session, name)
    handlers = _Handlers(home, conversations, host, dialect, draw_card)
    server = Server(
        "comms",
        version=__version__,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(conversations.close_all)
        # A host may not start if its server failed to. Each tool call gives the cause instead.
        with contextlib.suppress(CommsError):
            if host is ANY_CLIENT:
                await conversations.get()
            else:
                listening = listener.listening(home, dialect.host_pid(), handlers.on_event)
                await stack.enter_async_context(listening)
                await conversations.join_unannounced()
        await eras.serve_stdio(server)


class _Handlers:
    def __init__(
        self,
        home: Home,
        conversations: Conversations,
        host: Description,
        dialect: Dialect,
        draw: DrawCard,
    ) -> None:
        self._home, self._conversations, self._draw = home, conversations, draw
        self._host, self._dialect = host, dialect

    async def on_event(self, event: Event) -> listener.Output:
        answer = await self._conversations.on_event(event)
        if event.name != WAIT:
            return self._dialect.write(event, answer)
        return {"wake": answer.wake} if answer.wake else {}

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        self._conversations.listing.note()
        listed = []
        for tool in tools.listed(ConfigFile(self._home), inbox=True):
            definition = tool.definition()
            definition["_meta"] = {"anthropic/alwaysLoad": True}  # else a wake costs a search
            if tool.read_only:
                definition["annotations"] = {"readOnlyHint": True}
            listed.append(types.Tool.model_validate(definition))
        return types.ListToolsResult(tools=listed)

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> Result:
        meta: Mapping[str, Any] = context.meta or {}
        native = self._dialect.session_of(meta)
        try:
            if params.name == HOOK_TOOL and self._dialect.is_hook_call(meta):
                return _text(json.dumps(await self._hook_call(native, params.arguments or {})))
            conversation = await self._conversations.get(native)
            job = await self._job(context, params, conversation)
            return await self._advance(context, job, conversation)
        except CommsError as error:
            return _text(wording.error(error), failed=True)

    async def _hook_call(self, native: str, payload: Mapping[str, Any]) -> listener.Output:
        event = self._dialect.read(payload)
        if native not in ("", event.session):
            return {}
        return await self.on_event(event)

    async def _job(
        self, context: Context, params: types.CallToolRequestParams, conversation: Conversation
    ) -> Job:
        """A new call, or the one whose card this request answers."""
        if params.request_state is not None:
            response = (params.input_responses or {}).get(_CARD)
            yes = self._form(context, conversation).verdict(response)
            return await conversation.calls.resume(params.request_state, yes)
        meta: Mapping[str, Any] = context.meta or {}
        call, subagent = self._dialect.call_of(meta), self._dialect.is_subagent(meta)
        if self._dialect.calls_by_name:
            call = params.name
        arguments = params.arguments or {}
        return conversation.calls.begin(
            params.name, arguments, call, subagent, self._can_ask(context)
        )

    async def _advance(self, context: Context, job: Job, conversation: Conversation) -> Result:
        """Run a call up to its next card or its end."""
        progress = asyncio.create_task(_report_progress(context))
        try:
            while isinstance(step := await job.next(), Card):
                if (drawn := self._draw(step)) is None:
                    job.can_ask = False  # so it waits for `comms approve`
                    job.answer(None)
                    continue
                form = self._form(context, conversation)
                if context.protocol_version in MODERN_PROTOCOL_VERSIONS:
                    conversation.calls.park(job)
                    return self._question(drawn, form, job.token)
                job.answer(await self._elicit(context, drawn, form))
        except BaseException:
            conversation.cancelled(job)
            raise
        finally:
            progress.cancel()
        conversation.calls.finish(job, step)
        text = "\n".join(filter(None, (step.text, job.afterword)))
        return _text(text, failed=step.error is not None)

    def _question(self, card: str, form: dialog.Form, token: str) -> Result:
        asked = types.ElicitRequestFormParams(message=card, requested_schema=form.schema)
        return types.InputRequiredResult(
            input_requests={_CARD: types.ElicitRequest(params=asked)}, request_state=token
        )

    async def _elicit(self, context: Context, card: str, form: dialog.Form) -> bool | None:
        """Before 2026-07-28, the server put the question in a request of its own."""
        try:
            asked = card, form.schema, context.request_id
            return form.verdict(await context.session.elicit_form(*asked))
        except MCPError:
            return None

    def _form(self, context: Context, conversation: Conversation) -> dialog.Form:
        """Bare buttons only where they are known to need a person, and to start on the refusal."""
        client = context.session.client_params
        known = client is not None and self._host.supports(client.client_info.version)
        if self._host.buttons_refuse_first and known and conversation.calls.attended:
            return dialog.BUTTONS
        return dialog.CHOICE

    def _can_ask(self, context: Context) -> bool:
        if self._host.card == "none" or not self._dialect.can_ask(context.meta or {}):
            return False
        capabilities = context.session.client_capabilities
        if not capabilities or (elicitation := capabilities.elicitation) is None:
            return False
        return elicitation.form is not None or elicitation.url is None


async def _report_progress(context: Context) -> None:
    """The SDK sends these only to a client that asked for them."""
    started = time.monotonic()
    await asyncio.sleep(_FIRST_PROGRESS_SECONDS)
    while True:
        waited = round(time.monotonic() - started)
        await context.session.report_progress(waited, None, f"Waiting, {durations.spell(waited)}")
        await asyncio.sleep(_PROGRESS_SECONDS)


def _text(text: str, failed: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=failed)
