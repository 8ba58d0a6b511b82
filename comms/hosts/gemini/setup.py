"""Put comms into Gemini CLI: an extension and a policy file. No file of the user's is changed."""

import shlex
import sys
from pathlib import Path

from comms import __version__
from comms.hosts import dropin, plugin, setting
from comms.hosts.dialect import dig
from comms.hosts.dropin import DropIn, as_json
from comms.hosts.gemini import HOST
from comms.hosts.gemini.dialect import DELEGATOR, EDITORS, EVENTS
from comms.hosts.steps import Finding, SetupStep, skills
from comms.system.home import Home

# An extension may not allow its own tools, so this lies among the user's policies.
_POLICY = """\
# Written by comms setup: its tools need no prompt, since a person approves each first contact.
[[rule]]
mcpName = "comms"
toolName = "*"
decision = "allow"
priority = 1
"""


def plan(home: Home, remove: bool) -> list[SetupStep]:
    return drop_in().plan(remove)


def check(home: Home) -> list[Finding]:
    found = [drop_in().standing()]
    path = config_folder() / "settings.json"
    if not plan(home, remove=False) and dig(setting.load(path), "hooksConfig", "enabled") is False:
        fix = f"Take hooksConfig.enabled out of {path}."
        found.append(Finding(HOST.title, False, "hooks are off, so it hears of no mail", fix))
    return found


def config_folder() -> Path:
    return dropin.folder("GEMINI_CLI_HOME", "~") / ".gemini"


def drop_in() -> DropIn:
    hook = plugin.command(HOST, name=plugin.NAME, timeout=plugin.HOOK_SECONDS * 1000)
    # It takes a shell's "not found" for a refusal of the prompt, so comms' removal would stop it.
    hook["command"] = f"test -x {shlex.quote(sys.executable)} || exit 0; {hook['command']}"
    report = {"hooks": [hook]}
    hooks: dict[str, plugin.Groups] = {event: [report] for event in EVENTS}
    before, after = plugin.around_tools(hook, plugin.when_due(hook), EDITORS, DELEGATOR)
    hooks |= {"BeforeTool": before, "AfterTool": after}
    program, *arguments = plugin.server_line(HOST)
    server = {"command": program, "args": arguments, "timeout": plugin.CALL_SECONDS * 1000}
    manifest = {"name": plugin.NAME, "version": __version__, "mcpServers": {plugin.NAME: server}}
    files = {
        "extensions/comms/gemini-extension.json": as_json(manifest),
        "extensions/comms/hooks/hooks.json": as_json({"hooks": hooks}),
        **skills("extensions/comms/skills"),
        "policies/comms.toml": _POLICY,
    }
    return DropIn(HOST, config_folder(), files)
