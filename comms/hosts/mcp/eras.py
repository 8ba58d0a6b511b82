"""Serve a client in whichever revision of MCP it settles on.

The SDK fixes a connection's revision at the first request. But a client may open with the new
`server/discover`, tire of waiting while this process starts, and fall back to `initialize`. So the
SDK is given that `initialize` as the start of a new connection.
"""

import asyncio
from typing import Any

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

Incoming = SessionMessage | Exception


async def serve_stdio(server: Server[Any]) -> None:
    async with stdio_server() as (reader, writer), writer:

        async def connection(requests: MemoryObjectReceiveStream[Incoming]) -> None:
            # The SDK closes its stream as it ends, and stdout has to outlive that.
            sender, answers = anyio.create_memory_object_stream[SessionMessage]()
            options = server.create_initialization_options()
            async with asyncio.TaskGroup() as group, answers:
                group.create_task(server.run(requests, sender, options))
                async for answer in answers:
                    await writer.send(answer)

        async with asyncio.TaskGroup() as group:
            relay, requests = anyio.create_memory_object_stream[Incoming]()
            serving = group.create_task(connection(requests))
            methods: set[str] = set()
            async for item in reader:
                method = _method(item)
                if method == "initialize" and methods == {"server/discover"}:
                    relay.close()
                    await serving
                    relay, requests = anyio.create_memory_object_stream[Incoming]()
                    serving = group.create_task(connection(requests))
                if method:
                    methods.add(method)
                await relay.send(item)
            relay.close()


def _method(item: Incoming) -> str:
    if isinstance(item, SessionMessage) and isinstance(item.message, types.JSONRPCRequest):
        return item.message.method
    return ""
