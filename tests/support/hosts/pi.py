import re

from support.hosts.apis import chat
from support.hosts.host import Host


class Pi(Host):
    kind = "pi"
    api = chat
    transcripts = "sessions/*/*.jsonl"
    ready = "scripted"
    busy = " Working ─"
    card = "Yes, approve"  # on the screen while an approval card is open

    def set_up(self):
        """Put comms into this Pi, as a user would."""
        self.box.run(None, "setup", "pi", "--apply", env=self.env)
        return self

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
