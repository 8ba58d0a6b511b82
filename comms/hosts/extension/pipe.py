"""JSON lines between Pi's extension (pi.ts) and its Python child, the same in both directions.

    {"op": NAME, "args": {...}, "id": N}    a request; with no "id", nothing answers it
    {"re": N, "value": ...}                 its answer
    {"cancel": N}                           the asker has lost interest

Each frame from Pi also carries "size": the terminal's columns and rows.
"""

import asyncio
import contextlib
import itertools
import json
import sys
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

PROTOCOL = 1  # pi.ts is installed as a copy, which an upgrade of comms leaves behind
Handler = Callable[..., Awaitable[object]]


class Pipe:
    def __init__(self, reader: asyncio.StreamReader) -> None:
        self.columns, self.rows = 80, 24
        self._reader = reader
        self._ids = itertools.count(1)
        self._asked: dict[int, asyncio.Future[Any]] = {}

    @classmethod
    async def open(cls) -> "Pipe":
        reader = asyncio.StreamReader(limit=1 << 30)
        await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), sys.stdin
        )
        return cls(reader)

    async def read(self) -> dict[str, Any] | None:
        """The next frame, or None once Pi has gone."""
        try:
            frame: dict[str, Any] = json.loads(await self._reader.readuntil())
        except (asyncio.IncompleteReadError, ConnectionError):
            return None
        self.columns, self.rows = frame["size"]
        return frame

    def tell(self, op: str, **args: object) -> None:
        self._write(op=op, args=args)

    async def ask(self, op: str, **args: object) -> Any:
        number = next(self._ids)
        answer = self._asked[number] = asyncio.get_running_loop().create_future()
        self._write(op=op, args=args, id=number)
        try:
            return await answer
        except asyncio.CancelledError:
            self._write(cancel=number)
            raise
        finally:
            del self._asked[number]

    def answer(self, request: dict[str, Any], value: object) -> None:
        if "id" in request:
            self._write(re=request["id"], value=value)

    async def serve(self, handlers: Mapping[str, Handler]) -> None:
        """Until Pi has gone. Handlers start in the order of their frames, and run side by side."""
        running: dict[object, asyncio.Task[None]] = {}

        async def handle(request: dict[str, Any], key: object) -> None:
            value = None
            try:
                value = await handlers[request["op"]](**request["args"])
            finally:
                del running[key]
                self.answer(request, value)

        async with asyncio.TaskGroup() as group:
            while frame := await self.read():
                if "op" in frame:
                    key = frame.get("id", object())
                    running[key] = group.create_task(handle(frame, key))
                    await asyncio.sleep(0)  # it begins before anything can cancel it
                elif "cancel" in frame:
                    if task := running.get(frame["cancel"]):
                        task.cancel()
                elif (answer := self._asked.get(frame["re"])) and not answer.done():
                    answer.set_result(frame.get("value"))
            for task in running.values():
                task.cancel()

    def _write(self, **frame: object) -> None:
        with contextlib.suppress(ConnectionError):  # `read` is about to learn of it too
            sys.stdout.write(json.dumps(frame) + "\n")
            sys.stdout.flush()
