"""Claude Code and Codex with comms set up, and a Python peer for them to talk to."""

import asyncio
import contextlib
import re
import threading
from dataclasses import dataclass

import comms
from support.clients import yes
from support.hosts.host import Host
from support.hosts.script import Call, Say
from support.hosts.tui import Tui
from support.sandbox import PATIENCE

BELL = "waiting. Call comms_inbox."


class Peer:
    """The session `peer`, whose person says Yes. Its calls block, as the harness's do."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stack = contextlib.AsyncExitStack()
        connection = comms.connect(session_id="peer", approve=yes)
        self.session = self._run(self._stack.enter_async_context(connection))

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    def __getattr__(self, name):
        return lambda *args, **options: self._run(getattr(self.session, name)(*args, **options))

    def receive(self):
        (message,) = self.take(1, wait=None)
        return message

    def until(self, look):
        """Wait until `await look()` gives something, trying again at each change."""

        async def watch():
            async for _ in self.session.watch(everything=True):
                if found := await look():
                    return found

        return self._run(watch())

    def sees(self, **fields):
        """Wait for a session with these fields, and return it."""

        async def look():
            known = await self.session.peers(known=True, human=True)
            return next((peer for peer in known if fields.items() <= vars(peer).items()), None)

        return self.until(look)

    def state(self, message):
        return self.inspect(message.id).messages[0].state

    def sees_state(self, message, state):
        async def look():
            return (await self.session.inspect(message.id)).messages[0].state == state

        self.until(look)

    def close(self):
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@dataclass
class Agent:
    host: Host
    tui: Tui
    id: str

    @property
    def model(self):
        return self.host.model

    def prompt(self, text, *actions):
        """Run one turn to its end, and return the model's last request in it."""
        self.model.queue(*actions, Say(f"end of {text}"))
        self.tui.submit(text)
        return self.finish(f"end of {text}")

    def finish(self, words):
        self.tui.wait(words)
        self.tui.wait_idle()
        return self.model.latest


def start(host, peer, paired=True, **options):
    """An idle TUI with comms in it. Codex has no session before its first prompt."""
    agent = Agent(host, host.set_up().tui(**options), "")
    agent.prompt("hello")
    agent.id = host.session_id("end of hello")
    peer.sees(id=agent.id, kind=host.kind, presence="online", activity="idle")
    if paired:
        peer.pair(agent.id)
    return agent


def reader(answer=None):
    """A model that takes its mail when rung, and answers it with `answer(text)` if given."""

    def script(request):
        for turn in request.new:
            found = re.findall(r"\] Peer [^\n]*\n(.*?)\n\[end ([\w-]+);", turn.text, re.DOTALL)
            if answer and found and turn.tool == "comms_inbox":
                return [
                    Call("comms_message", {"respond_to": handle, "text": answer(text)})
                    for text, handle in found
                ]
        if any(BELL in turn.text for turn in request.new):
            return Call("comms_inbox")
        return Say("nothing more")

    return script


def ask(to, text="the-question", **options):
    return Call("comms_ask", {"requests": [{"to": to, "subject": "Hi", "text": text}], **options})


def send(to, text="the-letter"):
    return Call("comms_message", {"to": to, "subject": "Hi", "text": text})
