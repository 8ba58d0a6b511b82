import json
import re
import time

from support.hosts.apis import gemini
from support.hosts.host import Host
from support.hosts.script import Call


class Gemini(Host):
    kind = "gemini"
    api = gemini
    transcripts = ".gemini/tmp/*/chats/*.jsonl"
    ready = "Type your message"
    busy = re.compile("esc to cancel|Executing Hook")
    placeholder = "Type your message or @path/to/file"
    clear_command = "/clear"
    opening = ("-i",)
    launchers = 1

    def write(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})

    def delegate(self, prompt):
        return Call("invoke_agent", {"agent_name": "generalist", "prompt": prompt})

    def forbid(self, program):
        rule = f'toolName = "run_shell_command"\ncommandPrefix = "{program}"\ndecision = "deny"'
        (self.config / ".gemini/policies").mkdir(exist_ok=True)
        (self.config / ".gemini/policies/mine.toml").write_text(f"[[rule]]\n{rule}\npriority = 9")

    def send_draft(self, tui):
        """It takes an Enter that closely follows other keys for a line break in a paste."""
        time.sleep(0.3)
        for _ in range(2):  # a screen that is caught in a redraw shows no draft either
            tui.press_until("Enter", lambda screen: not tui.draft or not tui.running)
            time.sleep(0.3)
            if not (tui.running and tui.draft):
                return

    def composer(self, lines):
        edges = [index for index, line in enumerate(lines) if line.startswith(("▄▄", "▀▀"))]
        return lines[edges[-2] + 1 : edges[-1]] if len(edges) > 1 else []

    def _session_of(self, transcript):
        return json.loads(transcript.read_text().partition("\n")[0])["sessionId"]

    def _configure(self):
        (self.config / ".gemini").mkdir()
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "model": {"name": "scripted"},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "tools": {"allowed": ["run_shell_command", "write_file"]},
        }
        self._write_json(".gemini/settings.json", settings)
        self._write_json(".gemini/trustedFolders.json", {str(self.box.cwd): "TRUST_FOLDER"})
        return {
            "GEMINI_CLI_HOME": str(self.config),
            "GOOGLE_GEMINI_BASE_URL": self.model.url,
            "GEMINI_API_KEY": "dummy",
        }

    def _arguments(self, prompt, resume, bypass, args):
        return [
            *(["--yolo"] if bypass else []),
            *(["--resume", resume] if resume else []),
            *args,
            *([] if prompt is None else ["--prompt", prompt]),
        ]
