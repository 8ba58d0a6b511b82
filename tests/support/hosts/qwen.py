from support.hosts.apis import chat
from support.hosts.host import Host
from support.hosts.script import Call


class Qwen(Host):
    kind = "qwen"
    api = chat
    transcripts = "projects/*/chats/*.jsonl"
    ready = "Type your message"
    compacted = "compressed from"
    compact_command = "/compress"
    busy = "esc to cancel"
    placeholder = "Type your message or @path/to/file"
    clear_command = "/clear"
    opening = ("-i",)
    launchers = 2
    forks = True

    def write(self, path, text):
        return Call("write_file", {"file_path": str(path), "content": text})

    def delegate(self, prompt):
        about = {"description": "help", "subagent_type": "general-purpose"}
        return Call("agent", {**about, "prompt": prompt, "run_in_background": False})

    def shell(self, command):
        return Call("run_shell_command", {"command": command})

    def forbid(self, program):
        self._add_json("settings.json", permissions={"deny": [f"Bash({program} *)"]})

    def fork(self, tui):
        tui.quit()
        return self.tui(args=["--continue", "--fork-session"])

    def _configure(self):
        settings = {
            "security": {"auth": {"selectedType": "openai"}},
            "model": {"name": "scripted"},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
            "permissions": {"allow": ["Bash", "Edit", "Agent"]},
            # Each of these makes extra requests with the main loop's tools.
            "ui": {"enableFollowupSuggestions": False},
            "memory": {"enableManagedAutoMemory": False, "enableManagedAutoDream": False},
        }
        self._write_json("settings.json", settings)
        return {
            "QWEN_HOME": str(self.config),
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_API_KEY": "dummy",
        }

    def _arguments(self, prompt, resume, bypass, args):
        return [
            *("--approval-mode", "yolo" if bypass else "default"),
            *(["--resume", resume] if resume else []),
            *args,
            *([] if prompt is None else ["--prompt", prompt]),
        ]
