"""Put comms into OpenCode. It finds the server's plugin by itself; the screen's must be listed."""

from pathlib import Path

from comms.hosts import dropin
from comms.hosts.bridge.script import script
from comms.hosts.dropin import DropIn
from comms.hosts.opencode import HOST
from comms.hosts.setting import Setting
from comms.hosts.steps import Finding, Step, shipped, skills
from comms.system.home import Home


def plan(home: Home, remove: bool) -> list[Step]:
    return drop_in().plan(remove)


def check(home: Home) -> list[Finding]:
    return [drop_in().standing()]


def config_folder() -> Path:
    return dropin.folder("XDG_CONFIG_HOME", "~/.config") / "opencode"


def drop_in() -> DropIn:
    root = config_folder()
    files = {
        "plugins/comms.js": shipped("opencode/server.js"),
        "comms/screen.js": shipped("opencode/screen.js"),
        "comms/bridge.mjs": script(HOST),
        **skills(),
    }
    settings = root / "tui.json"
    if not settings.exists() and (root / "tui.jsonc").exists():
        settings = root / "tui.jsonc"
    receipt = root / "comms" / "before.json"
    listed = Setting(settings, ("plugin",), "./comms/screen.js", receipt, in_list=True)
    return DropIn(HOST, root, files, [listed])
