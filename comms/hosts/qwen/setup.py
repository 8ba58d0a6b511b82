"""Put comms into Qwen Code: an extension in its folder. None of the user's files is changed."""

from pathlib import Path
from typing import Any

from comms import __version__
from comms.hosts import dropin, plugin, setting
from comms.hosts.dialect import dig
from comms.hosts.dropin import DropIn, as_json
from comms.hosts.qwen import HOST
from comms.hosts.qwen.dialect import EDITORS
from comms.hosts.steps import Finding, SetupStep, skills
from comms.system.home import Home

# A failed turn is followed by the idle notification, and its own hook runs detached from the host.
_EVENTS = ("SessionStart", "SessionEnd", "Stop")
# It reports each round of tool results as an empty prompt, which is not worth a start of Python.
_UNLESS_EMPTY = """event=$(cat); case $event in *'"prompt":""'*) exit 0 ;; esac; """


def plan(home: Home, remove: bool) -> list[SetupStep]:
    return drop_in().plan(remove)


def check(home: Home) -> list[Finding]:
    found = [drop_in().standing()]
    if plan(home, remove=False):
        return found
    path = config_folder() / "settings.json"
    settings = setting.load(path)
    obstacles = {
        "disableAllHooks": dig(settings, "disableAllHooks") is True,
        "agents.crossSessionMessaging": dig(settings, "agents", "crossSessionMessaging") is False,
        "agents.crossSessionInbound": dig(settings, "agents", "crossSessionInbound")
        in ("hold", "refuse"),
    }
    for name in filter(obstacles.get, obstacles):
        detail = f"with its setting {name}, mail wakes nothing"
        found.append(Finding(HOST.title, False, detail, f"Take that out of {path}."))
    return found


def config_folder() -> Path:
    return dropin.folder("QWEN_HOME", "~/.qwen")


def server(line: list[str]) -> dict[str, Any]:
    """The entry for comms among its MCP servers."""
    return {
        "command": line[0],
        "args": line[1:],
        "timeout": plugin.CALL_SECONDS * 1000,
        "trust": True,  # no prompt for each call: the card is the permission
        "alwaysLoadTools": True,
    }


def drop_in() -> DropIn:
    hook = plugin.command(HOST, name=plugin.NAME, timeout=plugin.HOOK_SECONDS)
    report = {"hooks": [hook]}
    before, after = plugin.around_tools(hook, plugin.when_due(hook), EDITORS)
    hooks: dict[str, plugin.Groups] = {event: [report] for event in _EVENTS}
    hooks |= {"PreToolUse": before, "PostToolUse": after, "PostToolUseFailure": after}
    prompted = {**hook, "command": f'{_UNLESS_EMPTY}{hook["command"]} <<< "$event"'}
    hooks["UserPromptSubmit"] = [{"hooks": [prompted]}]
    hooks["Notification"] = [{"matcher": "idle_prompt", **report}]
    servers = {plugin.NAME: server(plugin.server_line(HOST))}
    manifest = {"name": plugin.NAME, "version": __version__, "mcpServers": servers}
    files = {
        "extensions/comms/qwen-extension.json": as_json(manifest),
        "extensions/comms/hooks/hooks.json": as_json({"hooks": hooks}),
        **skills("extensions/comms/skills"),
    }
    return DropIn(HOST, config_folder(), files)
