from support.hosts.apis import chat
from support.hosts.host import Host
from support.hosts.script import Call


class Copilot(Host):
    kind = "copilot"
    api = chat
    transcripts = "session-state/*/events.jsonl"
    ready = "/ commands"
    compacted = "Compaction completed"
    busy = " Working"
    opening = ("-i",)
    launchers = 1
    escapes = 2
    forks = True
    quit_command = "/exit"
    clear_command = "/clear"

    def shell(self, command):
        return Call("bash", {"command": command, "description": "scripted", "initial_wait": 600})

    def write(self, path, text):
        return Call("create", {"path": str(path), "file_text": text})

    def delegate(self, prompt):
        about = {"name": "helper", "description": "help", "agent_type": "general-purpose"}
        return Call("task", {**about, "prompt": prompt, "mode": "sync"})

    def composer(self, lines):
        return [line.replace(" [prompt]", "") for line in super().composer(lines)]

    def trust_extension(self):
        """As "Yes, and always allow" does, at the question that a new project brings."""
        approval = {"kind": "extension-permission-access", "extensionName": "user:comms"}
        locations = {str(self.box.cwd): {"tool_approvals": [approval]}}
        self._write_json("permissions-config.json", {"locations": locations})

    def _session_of(self, transcript):
        return transcript.parent.name

    def _wait_for_tools(self, tui):
        if (self.config / "extensions/comms").exists():
            tui.wait("comms is ready.")

    def fork(self, tui):
        tui.submit("/fork")
        tui.wait("Forked from")
        tui.wait_ready()
        self._wait_for_tools(tui)
        return tui

    def _configure(self):
        self.trust_extension()
        self._write_json("config.json", {"trustedFolders": [str(self.box.cwd)]})
        self._write_json("settings.json", {"banner": "never"})
        return {
            "COPILOT_HOME": str(self.config),
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{self.model.url}/v1",
            "COPILOT_PROVIDER_API_KEY": "dummy",
            "COPILOT_MODEL": "scripted",
        }

    def _arguments(self, prompt, resume, bypass, args):
        return [
            "--allow-all" if bypass else "--allow-tool=shell,write",
            *([f"--resume={resume}"] if resume else []),
            *args,
            *([] if prompt is None else ["--prompt", prompt]),
        ]
