import re

from support.hosts.apis import messages
from support.hosts.host import Host


class Claude(Host):
    kind = "claude"
    api = messages
    transcripts = "projects/*/*.jsonl"
    ready = re.compile("(manual mode|auto mode|bypass permissions) on")
    compacted = "Compacted"
    busy = "esc to interrupt"
    card = " Decline"
    quit_command = "/exit"

    def _configure(self):
        trusted = {str(self.box.cwd): {"hasTrustDialogAccepted": True}}
        self._write_json(".claude.json", {"hasCompletedOnboarding": True, "projects": trusted})
        # Only the shell is allowed here: allowing comms' tools is the job of `comms setup`.
        settings = {
            "permissions": {"allow": ["Bash"]},
            "skipDangerousModePermissionPrompt": True,
            # A suggestion is an extra request with the main loop's tools, and looks like a draft.
            "promptSuggestionEnabled": False,
        }
        self._write_json("settings.json", settings)
        return {
            "CLAUDE_CONFIG_DIR": str(self.config),
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_AUTH_TOKEN": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def _arguments(self, prompt, resume, bypass, args):
        return [
            *("--permission-mode", "bypassPermissions" if bypass else "manual"),
            *(["--resume", resume] if resume else []),
            *args,
            *([] if prompt is None else ["-p", "--", prompt]),
        ]

    def _choose(self, tui, yes):
        assert "❯ Decline" in tui.screen()  # the refusal is the default
        if yes:
            tui.press_until("Left", "❯ Accept")
        tui.press_until("Enter", lambda screen: self.card not in screen)
