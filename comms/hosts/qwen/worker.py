"""Qwen Code as a worker: in its safe mode, with the profile's tools allowed.

Safe mode loads no hooks, extensions or permission rules, so nothing but these arguments allows a
tool. It also drops the project's instructions and the rules that forbid, so those are handed over
apart.
"""

import json
from pathlib import Path

from comms.hosts.acp import SERVER, AcpDriver, project_files, settings_in
from comms.hosts.dialect import dig
from comms.hosts.headless import MCP_SERVER
from comms.hosts.qwen.setup import config_folder, server

# Safe mode ignores --core-tools, so the others are named. One that a later version adds has to
# ask before it changes anything, and is refused.
_OTHER_TOOLS = (
    *("agent", "list_agents", "send_message", "skill", "ask_user_question", "artifact"),
    *("enter_plan_mode", "exit_plan_mode", "enter_worktree", "exit_worktree"),
    *("get_goal", "update_goal", "propose_goal", "tool_search", "tool_call"),
    *("cron_create", "cron_delete", "cron_list", "loop_wakeup", "monitor", "task_stop"),
    *("read_mcp_resource", "record_artifact", "report_findings", "todo_write", "zoom_image"),
    *("list_directory", "web_search", "save_memory", "display_image"),
)


class Qwen(AcpDriver):
    title = "Qwen Code"
    reading = ("read_file", "grep_search", "glob")
    writing = ("run_shell_command", "edit", "write_file", "notebook_edit")
    optional = ("web_fetch",)
    project_skills = (".qwen/skills",)
    unread_instructions = ("QWEN.md", "AGENTS.md")

    @staticmethod
    def arguments(model: str | None, tools: list[str], write: bool) -> list[str]:
        return [
            *("--acp", "--safe-mode", "--approval-mode", "default"),
            f"--allowed-tools={','.join(tools)}",
            *(["--model", model] if model else []),
        ]

    @staticmethod
    def user_skills() -> list[str]:
        return [str(config_folder() / "skills")]

    def configure(self, folder: str) -> list[str]:
        paths: list[str | Path] = [config_folder() / "settings.json"]
        paths += project_files(self.plan, ".qwen/settings.json")
        known = (*self.reading, *self.writing, *self.optional, *_OTHER_TOOLS)
        denied = [tool for tool in known if tool not in (self.plan.tools or ())]
        for settings in settings_in(paths):
            denied += dig(settings, "permissions", "deny") or ()
            denied += dig(settings, "tools", "exclude") or ()
        return [
            *(f"--exclude-tools={rule}" for rule in denied),
            *("--mcp-config", json.dumps({"mcpServers": {SERVER: server(MCP_SERVER)}})),
        ]

    def model_names(self, reported: str) -> list[str]:
        """It reports such as `$runtime|openai|NAME(openai)`."""
        return [reported.rpartition("|")[2].rpartition("(")[0], reported]
