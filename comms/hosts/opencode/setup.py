"""Put comms into OpenCode, whose two major versions have the same command and different plugins.

Both find the server's plugin by themselves. Version 1 needs the screen's to be listed.
"""

from pathlib import Path

from comms.hosts import dropin, steps
from comms.hosts.bridge.script import script
from comms.hosts.dropin import DropIn
from comms.hosts.opencode import HOST
from comms.hosts.setting import Setting
from comms.hosts.steps import Finding, SetupStep, shipped, skills
from comms.system.home import Home

_SCREEN = "./comms/screen.js"
# Where each plugin goes, and which file of this folder it is.
_FIRST = {"plugins/comms.js": "server.js", "comms/screen.js": "screen.js"}
_SECOND = {
    "plugins/comms/index.js": "server2.js",
    "plugins/comms/tui.js": "screen2.js",
    "comms/link2.js": "link2.js",
}


def plan(home: Home, remove: bool) -> list[SetupStep]:
    """Each version complains of the other's plugin, so an upgrade of OpenCode takes that out."""
    if remove:
        return drop_in().plan(remove=True)
    steps.program(HOST)
    wanted, other = _first(), _second()
    if not steps.version_number(HOST.name).startswith(("0.", "1.")):
        wanted, other = other, wanted
    whole = DropIn(HOST, config_folder(), _common() | wanted.files, wanted.settings[:1])
    return other.plan(remove=True) + whole.plan(remove=False)


def check(home: Home) -> list[Finding]:
    return [steps.standing(HOST, drop_in().is_installed(), plan(home, remove=False))]


def config_folder() -> Path:
    return dropin.folder("XDG_CONFIG_HOME", "~/.config") / "opencode"


def drop_in() -> DropIn:
    """All that either version may have."""
    first = _first()
    return DropIn(HOST, config_folder(), _common() | first.files | _second().files, first.settings)


def _common() -> dict[str, str]:
    return {"comms/bridge.mjs": script(HOST), **_texts({"comms/desk.js": "desk.js"}), **skills()}


def _first() -> DropIn:
    root = config_folder()
    settings = root / "tui.json"
    if not settings.exists() and (root / "tui.jsonc").exists():
        settings = root / "tui.jsonc"
    listed = Setting(settings, ("plugin",), _SCREEN, root / "comms/before.json", in_list=True)
    # Version 2 copies that list here as it first starts. Set-up only ever takes it out.
    copied = Setting(root / "cli.json", ("plugins",), _SCREEN, root / "comms/none", in_list=True)
    return DropIn(HOST, root, _texts(_FIRST), [listed, copied])


def _second() -> DropIn:
    return DropIn(HOST, config_folder(), _texts(_SECOND))


def _texts(sources: dict[str, str]) -> dict[str, str]:
    return {path: shipped(f"opencode/{name}") for path, name in sources.items()}
