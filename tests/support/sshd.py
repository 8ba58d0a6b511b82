"""A real sshd of the test's own on loopback, which logs in to a sandbox, and an ssh to match."""

import getpass
import os
import shutil
import socket
import subprocess

import pytest

from .machines import free_port, until
from .sandbox import PATIENCE

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")
SSH = shutil.which("ssh")
needs_sshd = pytest.mark.skipif(not (SSHD and SSH), reason="apt install openssh-server")


class Sshd:
    """`ssh box` on the near machine is a login on the far one. `ssh gate` is too, to jump by."""

    def __init__(self, near, far):
        self.near, self.far, self.port = near, far, free_port()
        self.log, self.key = far.root / "sshd.log", near.root / "id"
        self.authorized = far.root / "authorized_keys"

    async def start(self, path=None):
        near, far = self.near, self.far
        host_key = far.root / "host_key"
        for key in (host_key, self.key):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        self.authorized.write_text(self.key.with_suffix(".pub").read_text())
        (near.root / "known").write_text(f"far {host_key.with_suffix('.pub').read_text()}")
        (far.root / "banner").write_text("Permission denied (to all but staff).\n")
        env = {**far.env, "PATH": path or far.env["PATH"]}
        (far.root / "sshd_config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {host_key}
            AuthorizedKeysFile {self.authorized}
            Banner {far.root}/banner
            SetEnv {" ".join(f"{name}={value}" for name, value in env.items())}
            PermitOpen 127.0.0.1:{self.port}
            PidFile none
            StrictModes no
            UsePAM no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
            LogLevel VERBOSE
        """)
        if os.getuid() == 0:
            os.makedirs("/run/sshd", 0o755, exist_ok=True)  # its service would make this
        far.spawn(SSHD, "-D", "-f", str(far.root / "sshd_config"), "-E", str(self.log))

        # ssh finds its configuration by the account, whatever $HOME says.
        self.configure("")
        wrapper = near.root / "bin/ssh"
        wrapper.parent.mkdir()
        wrapper.write_text(f'#!/bin/bash\nexec -a ssh {SSH} -F {near.root}/ssh_config "$@"\n')
        wrapper.chmod(0o700)
        near.env["PATH"] = f"{wrapper.parent}:{near.env['PATH']}"
        await until(self._listens)
        return self

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def configure(self, text):
        (self.near.root / "ssh_config").write_text(f"""{text}
            Host *
            HostName 127.0.0.1
            Port {self.port}
            User {getpass.getuser()}
            IdentityFile {self.key}
            IdentitiesOnly yes
            IdentityAgent none
            HostKeyAlias far
            UserKnownHostsFile {self.near.root}/known
            GlobalKnownHostsFile /dev/null
        """)

    def link(self):
        """What `comms net connect -- ssh box comms net stdio` leaves behind."""
        self.far.stdio = ["ssh", "box", "comms", "net", "stdio"]
        self.near.pipe_to(self.far)

    def session(self, *options):
        """The person's own ssh, once it is logged in."""
        process = self.near.spawn("ssh", *options, "box", "cat", stdin=subprocess.PIPE)
        assert echoes(process)
        return process

    def count(self, words):
        return self.log.read_text().count(words)


def echoes(session):
    session.stdin.write("still here\n")
    session.stdin.flush()
    return session.stdout.readline() == "still here\n"


def leaves(session):
    session.stdin.close()
    return session.wait(PATIENCE) == 0
