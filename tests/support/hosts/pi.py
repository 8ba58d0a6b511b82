from support.hosts.apis import chat
from support.hosts.host import Host


class Pi(Host):
    kind = "pi"
    api = chat
    transcripts = "sessions/*/*.jsonl"
    ready = "scripted"
    busy = " Working ─"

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
