from support.hosts.apis import responses
from support.hosts.host import Host

CONFIG = """\
model = "scripted"
model_provider = "fake"
check_for_update_on_startup = false

[model_providers.fake]
name = "fake"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "FAKE_API_KEY"

[projects."{cwd}"]
trust_level = "trusted"

# Killed during a command, Codex leaves an empty .git and the like in each writable root.
[sandbox_workspace_write]
exclude_slash_tmp = true

[tui]
animations = false
"""


class Codex(Host):
    kind = "codex"
    api = responses
    transcripts = "sessions/**/rollout-*.jsonl"
    ready = "scripted default"
    compacted = "ontext compacted"
    busy = "esc to interrupt"
    placeholder = "Ask Codex to do anything"
    daemon = False  # it is large, and outlives the TUI
    trust_hooks = True  # set False to meet Codex's own review of new hooks

    def _saved(self, path):
        """It logs an event about a message just before the message itself."""
        lines = path.read_bytes().splitlines()
        return b"".join(line for line in lines if b'"type":"response_item"' in line)

    def _configure(self):
        config = CONFIG.format(url=self.model.url, cwd=self.box.cwd)
        (self.config / "config.toml").write_text(config)
        return {"CODEX_HOME": str(self.config), "FAKE_API_KEY": "dummy"}

    def _choose(self, tui, yes):
        tui.press_until("2" if yes else "Enter", lambda screen: self.card not in screen)

    def _arguments(self, prompt, resume, bypass, args):
        options = [
            *(["--dangerously-bypass-hook-trust"] if self.trust_hooks else []),
            *(["--dangerously-bypass-approvals-and-sandbox"] if bypass else []),
            *args,
        ]
        session = ["resume", resume] if resume else []
        if prompt is None:
            return [*session, *([] if self.daemon else ["--no-daemon"]), *options]
        return ["exec", "--skip-git-repo-check", *options, *session, "--", prompt]
