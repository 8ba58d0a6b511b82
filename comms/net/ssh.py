"""ssh as people configure it, which is for their own sessions, and not for a link.

A link's command finds a launcher named `ssh` first on its PATH. The launcher is this module: it
puts the options below in front, where they beat any configuration file. So they also reach the ssh
that a script, `ProxyJump` or `ProxyCommand` starts.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence

from comms.net import files
from comms.system import interpreter
from comms.system.home import Home

# scp overrides the same, but for the last two.
_OPTIONS = (
    "-oControlMaster=no",  # the person's sessions would join the link's connection, and end with it
    "-oClearAllForwardings=yes",  # the link would hold the ports that their sessions want
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
    "-oRequestTTY=no",
    "-oTunnel=no",
    "-oLogLevel=ERROR",  # no banner, and the reason for a failure even under QUIET
)
_REAL = "COMMS_SSH"
_REFUSED = re.compile(
    r"Permission denied \(|Too many authentication failures|Host key verification failed"
)
_FAR_END = ["comms", "net", "stdio"]
# pipx and uv install there, but it is a login shell that puts it on PATH, and ssh starts none.
_IN_LOCAL_BIN = ["~/.local/bin/comms", "net", "stdio"]


def launch_through(home: Home, argv: list[str], env: dict[str, str]) -> None:
    """Change a command and its environment so that every ssh in it is the launcher."""
    path = env.get("PATH", os.defpath)
    real = shutil.which(argv[0] if _is_ssh(argv) else "ssh", path=path)
    if not real:
        return
    launcher = home / files.SSH
    script = f'#!/bin/sh\nexec {shlex.join(interpreter.command("comms.net.ssh"))} "$@"\n'
    files.write(launcher, script)
    os.chmod(launcher, 0o700)
    env[_REAL] = real
    env["PATH"] = os.path.dirname(launcher) + os.pathsep + path
    if _is_ssh(argv):
        argv[0] = launcher
        if "SSH_ASKPASS" not in env:  # or it would try empty passwords, each a failed login
            argv.insert(1, "-oBatchMode=yes")


def login_failed(last_words: str) -> bool:
    return bool(_REFUSED.search(last_words))


def in_local_bin(argv: Sequence[str]) -> list[str] | None:
    """The command to try when the far shell has not found `comms`."""
    if _is_ssh(argv) and list(argv[-3:]) == _FAR_END:
        return [*argv[:-3], *_IN_LOCAL_BIN]
    return None


def _is_ssh(argv: Sequence[str]) -> bool:
    return os.path.basename(argv[0]) == "ssh"


def _has_background_master(real: str, args: list[str]) -> bool:
    """Such a master is worth sharing, since the login may need a person.

    Any other is a session in somebody's terminal, which could not end while the link used it.
    """
    shown = subprocess.run([real, "-G", *args], stdin=subprocess.DEVNULL, capture_output=True)
    return b"controlpersist no" not in shown.stdout.splitlines()


def main(args: list[str]) -> None:
    if set(_OPTIONS) <= set(args):
        # The person's ssh is a wrapper too, which has looked along PATH and come back here.
        os.environ["PATH"] = os.environ["PATH"].partition(os.pathsep)[2]
        os.execvp("ssh", ["ssh", *args])
    real = os.environ[_REAL]
    args = [*_OPTIONS, *args]
    if not _has_background_master(real, args):
        args.insert(0, "-oControlPath=none")
    # ProxyJump starts ssh again by the name that it was given, and this one leads to the launcher.
    os.execv(real, ["ssh", *args])


if __name__ == "__main__":
    main(sys.argv[1:])
