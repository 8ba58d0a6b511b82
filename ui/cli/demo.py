"""`comms demo`: a real broker and two real sessions, in a home that is thrown away."""

import asyncio
import contextlib
import os
import tempfile
from collections.abc import AsyncIterator

from comms.client.session import Session, attach
from comms.client.stop import stop_broker
from comms.protocol.records import Card, Who
from comms.system.home import Home

from ..render import cards, lists, views
from ..render.text import flow
from ..screens import terminal
from .run import HOW, PREFIX, Invocation

QUESTION = "Safe to merge?\nThe retry fix touches the upload queue."


def play(run: Invocation) -> int:
    with tempfile.TemporaryDirectory(prefix="comms-demo-") as folder:
        home = Home(folder)
        try:
            return asyncio.run(_Demo(run, home).play())
        finally:
            stop_broker(home)


class _Demo:
    def __init__(self, run: Invocation, home: Home) -> None:
        self._run, self._home, self._width = run, home, run.width
        self._show = run.err if run.json else run.out

    def _step(self, what: str, who: str = "", command: str = "") -> None:
        self._show([[], *flow([("bold", what)], self._width)])
        if command:
            self._show(flow([("key", f"{PREFIX} {command}")], self._width, [("dim", f"{who}$ ")]))

    @contextlib.asynccontextmanager
    async def _session(self, name: str) -> AsyncIterator[Session]:
        hello = {"session": f"s-{os.urandom(4).hex()}", "name": name, "cwd": os.getcwd()}
        hello_as = {**hello, "kind": "python", "via": "demo", "receiver": True, "pid": os.getpid()}
        async with attach(hello_as, self._home, self._approve) as session:
            yield session

    async def _approve(self, card: Card) -> bool:
        if self._run.human:
            return await terminal.confirm(card)
        self._show([*cards.approval(card, self._width), [*cards.PROMPT, ("ok", "Yes")]])
        said = "There is no terminal, so the demo's own approve= callback said Yes."
        self._show(cards.note(said, self._width))
        return True

    async def _review(self, reviewer: Session) -> None:
        async for message in reviewer.messages():
            self._step("The reviewer gets it, with a return handle.", "reviewer", "inbox")
            self._show(cards.message(message, self._width, HOW))
            self._step(
                "Its reply ends the planner's wait.",
                "reviewer",
                f'reply {message.respond_to} "Ship it"',
            )
            await reviewer.reply(message.respond_to, "Ship it")

    async def play(self) -> int:
        async with self._session("planner") as planner, self._session("reviewer") as reviewer:
            self._step(
                "Two sessions join a temporary home. The broker starts itself.", "planner", "peers"
            )
            me = Who(id=planner.id, name=planner.name)
            self._show(lists.peers(me, await planner.peers(human=True), self._width))

            self._step(
                "A first contact needs a person's Yes.",
                "planner",
                'ask reviewer "Safe to merge? …"',
            )
            reviewing = asyncio.create_task(self._review(reviewer))
            try:
                result = await planner.ask("reviewer", QUESTION)
            finally:
                reviewing.cancel()
            if result.error:
                result.error = result.error.worded(person=True)
            self._show(cards.ask([result], self._width))

            if result.reply:
                self._step(
                    "Everything can be inspected, read-only.",
                    "planner",
                    f"inspect {result.request_id}",
                )
                view = await planner.inspect(result.request_id, human=True)
                self._show(views.printed(view, self._width, PREFIX))
            self._step(
                "That is all; the temporary home is removed. Now try it in two terminals:",
                "",
                "join reviewer",
            )
            self._show([[("dim", "$ "), ("key", f'{PREFIX} ask reviewer "Safe to merge?"')]])
            self._run.result({"results": [result]}, [])
            return result.error.exit_status if result.error else 0
