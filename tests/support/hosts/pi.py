import asyncio
import json
import os
import re
import shlex

from support.hosts.apis import chat
from support.hosts.host import Host
from support.hosts.script import Call, Shell
from support.sandbox import PATIENCE


class Pi(Host):
    kind = "pi"
    api = chat
    transcripts = "sessions/*/*.jsonl"
    ready = "scripted"
    compacted = "Compacted"
    busy = " Working ─"
    card = "Yes, approve"  # on the screen while an approval card is open

    def set_up(self):
        """Put comms into this Pi, as a user would."""
        self.box.run(None, "setup", "pi", "--apply", env=self.env)
        return self

    def join(self, name="pi", **options):
        """Set up, and start the TUI under this name."""
        return self.set_up().tui(args=["--name", name, *options.pop("args", ())], **options)

    def configure(self, **settings):
        known = json.loads((self.config / "settings.json").read_text())
        self._write_json("settings.json", known | settings)

    def answer(self, tui, yes):
        """Wait for the approval card, answer it, and return the screen that showed it."""
        screen = tui.wait(self.card)
        tui.press(*["Down"] * yes, "Enter")
        tui.wait_gone(self.card)
        return screen

    def _wait_for_tools(self, tui):
        if (self.config / "comms").exists():
            tui.wait(re.compile(r"^comms \S", re.MULTILINE))  # the status line

    def _configure(self):
        provider = {
            "baseUrl": f"{self.model.url}/v1",
            "api": "openai-completions",
            "apiKey": "dummy",
            "models": [{"id": "scripted"}],
        }
        self._write_json("models.json", {"providers": {"fake": provider}})
        self._write_json("settings.json", {"defaultProvider": "fake", "defaultModel": "scripted"})
        return {"PI_CODING_AGENT_DIR": str(self.config), "PI_OFFLINE": "1"}

    def _arguments(self, prompt, resume, bypass, args):
        return [
            *(["--session", resume] if resume else []),
            *args,
            *([] if prompt is None else ["-p", "--", prompt]),
        ]


def ask(*names, text="question-1", **options):
    return Call("comms_ask", {"requests": [{"to": to, "text": text} for to in names], **options})


def handle_in(request):
    """The return handle of the latest message that the model has."""
    return re.findall(r"respond_to=([\w-]+)", "\n".join(turn.text for turn in request.turns))[-1]


def reply_with(text):
    return lambda request: Call("comms_message", {"respond_to": handle_in(request), "text": text})


def gated(box):
    """A shell tool that runs until the returned function is called, and then prints `tool-done`."""
    os.mkfifo(gate := box.root / "gate")
    return Shell(f"cat {shlex.quote(str(gate))}"), lambda: gate.write_text("tool-done")


async def peer_when(session, name, **fields):
    """Wait until a peer of that name has these fields, and return it."""
    async with asyncio.timeout(PATIENCE):
        async for _ in session.watch(everything=True):
            for peer in await session.peers(known=True, human=True):
                if peer.name == name and fields.items() <= vars(peer).items():
                    return peer


async def state_when(session, message_id, state):
    """Wait until a message that the session sent is in that state."""
    async with asyncio.timeout(PATIENCE):
        async for _ in session.watch(everything=True):
            if (await session.inspect(message_id)).messages[0].state == state:
                return
