"""`comms mcp` under the SDK's own client. With `--host`, the test plays the host's hooks too."""

import asyncio
import contextlib
import json
import subprocess

from mcp import Client, StdioServerParameters, types

from support.sandbox import COMMS, PATIENCE

ALLOW = types.ElicitResult(action="accept", content={"answer": "allow"})


class Server:
    def __init__(self, box, client, env, host):
        self.box, self.client, self._env = box, client, env
        self._host = host  # its --host option

    async def call(self, tool, meta=None, **arguments):
        result = await self.client.call_tool(tool, arguments, meta=meta)
        return result.content[0].text

    async def step(self, tool, arguments, card=None, answer=ALLOW, meta=None):
        """One round of a call: its result, or its next card."""
        return await self.client.session.call_tool(
            tool,
            arguments,
            request_state=card and card.request_state,
            input_responses=card and dict.fromkeys(card.input_requests, answer),
            meta=meta,
            allow_input_required=True,
        )

    def start_hook(self, event, *flags, session="one", env=None, **fields):
        environment = {"CLAUDE_CODE_SESSION_ATTENDED": "1", **self._env, **(env or {})}
        command = "hook", *self._host, *flags
        process = self.box.start(None, *command, env=environment, stdin=subprocess.PIPE)
        json.dump({"hook_event_name": event, "session_id": session, **fields}, process.stdin)
        process.stdin.close()
        return process

    async def hook(self, event, **options):
        """Run a command hook, as Claude Code does, and return its answer."""
        process = self.start_hook(event, **options)
        assert await ended(process) == 0, process.stderr.read()
        return json.loads(process.stdout.read() or "{}")

    async def tool_hook(self, event, session="one", **fields):
        """Call the hook tool, as Codex does, and return its answer."""
        fields |= {"hook_event_name": event, "session_id": session}
        return json.loads(await self.call("comms_hook", {"threadId": session}, **fields))


async def ended(process):
    return await asyncio.to_thread(process.wait, PATIENCE)


@contextlib.asynccontextmanager
async def serving(box, *args, env=None, person=None, command=COMMS, **options):
    """`person(message)` answers a dialog. Without one, the client cannot show any."""

    async def elicit(context, params):
        return person(params.message)

    start = StdioServerParameters(
        command=str(command), args=["mcp", *args], env=box.env | (env or {}), cwd=box.cwd
    )
    async with Client(start, elicitation_callback=person and elicit, **options) as client:
        await client.list_tools()
        yield Server(box, client, env or {}, args[:2])


async def until(session, look):
    """Wait until `await look()` is true, trying again at each change in the broker."""
    async with asyncio.timeout(PATIENCE):
        async for _ in session.watch(everything=True):
            if await look():
                return


async def state_of(session, message):
    return (await session.inspect(message.id)).messages[0].state


async def reaches(session, message, state):
    async def look():
        return await state_of(session, message) == state

    await until(session, look)


async def shows(session, peer_id, **fields):
    async def look():
        wanted = {"id": peer_id, **fields}.items()
        return any(wanted <= vars(peer).items() for peer in await session.peers(known=True))

    await until(session, look)
