"""The relay that this machine runs: nats-server, with TLS and a login for each machine.

`logins.json` is the truth about who may connect, and `nats.conf` is written from it. A change is
made under a lock and takes effect by SIGHUP, which also ends a removed login's connections.

The server is detached, so that it goes on relaying while this machine's link or broker restarts.
The link starts it whenever it is missing, and ends it when the broker is stopped.
"""

import contextlib
import datetime
import json
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Collection, Iterator
from typing import Any

import filelock
import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from comms.net import addresses, files, program, relay
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system.home import Home

_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_LOG_BYTES = 4 << 20
Logins = dict[str, dict[str, Any]]  # by user: its `password`, and `until` while it is provisional


class Server:
    def __init__(self, home: Home, own_id: str) -> None:
        self._home, self._own_id = home, own_id
        self._folder = home / files.SERVER
        self._config = self._path("nats.conf")
        self._seen: psutil.Process | None = None

    def set_up(self, listen: addresses.Address, advertise: addresses.Address) -> relay.Settings:
        """Write its files. A second time keeps the certificate and the logins."""
        # The broker, which starts it from now on, may have another PATH.
        files.write(self._path("program"), program.require())
        if not os.path.exists(self._path("certificate.pem")):
            self._make_certificate()
        with open(self._path("certificate.pem")) as file:
            certificate = file.read()
        with self._logins(str(listen)) as logins:
            own = logins.setdefault(self._own_id, {"password": os.urandom(16).hex()})
        local = listen._replace(host=_WILDCARDS.get(listen.host, listen.host))
        return relay.Settings(
            urls=[f"tls://{local}"],
            certificate=certificate,
            pinned=True,
            user=self._own_id,
            password=own["password"],
            listen=str(listen),
            advertise=str(advertise),
        )

    def admit(self, user: str, password: str, seconds: float) -> None:
        """Add a login. It lapses after `seconds`, unless its machine is paired by then."""
        with self._logins() as logins:
            logins[user] = {"password": password, "until": time.time() + seconds}

    def expel(self, user: str) -> None:
        with self._logins() as logins:
            logins.pop(user, None)

    def keep_only(self, paired: Collection[str]) -> None:
        """Make good whatever a killed `invite` or `remove` left undone."""
        with self._logins() as logins:
            for user, login in list(logins.items()):
                if user in paired or user == self._own_id:
                    login.pop("until", None)
                elif login.get("until", 0) < time.time():
                    del logins[user]

    def drop_old_logs(self) -> None:
        """The server sets a full log aside under a new name, and never deletes one."""
        for name in os.listdir(self._folder):
            if name.startswith("nats.log."):
                os.unlink(self._path(name))

    def start(self) -> None:
        """Start it, unless it runs. It takes a moment more to listen."""
        with self._lock():
            if self._process():
                return
            if not os.path.exists(self._config):
                raise files.damaged(self._folder)
            flags = os.O_WRONLY | os.O_TRUNC | os.O_APPEND
            with open(self._home.open(f"{files.SERVER}/nats.log", flags), "wb") as log:
                started = subprocess.Popen(
                    [self._program(), "--config", self._config],
                    cwd=self._folder,
                    env={},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    umask=0o077,
                )
            files.write(self._path("nats.pid"), str(started.pid))
            while started.poll() is None and not self._process():
                time.sleep(0.005)  # its command line is not to be seen yet

    def stop(self) -> None:
        if not (process := self._process()):
            return
        with contextlib.suppress(psutil.NoSuchProcess):
            process.terminate()
            deadline = time.monotonic() + 10
            # It may be nobody's child by now, and a container may have no init to reap it.
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                if time.monotonic() > deadline:
                    process.kill()
                time.sleep(0.02)

    def remove(self) -> bool:
        """Stop it and delete its files. False if there was no relay here."""
        if not os.path.isdir(self._folder):
            return False
        with self._lock():
            self.stop()
            shutil.rmtree(self._folder, ignore_errors=True)
        return True

    def failure(self) -> CommsError | None:
        """Why it is not running, in its own last words."""
        if self._process():
            return None
        try:
            with open(self._path("nats.log"), errors="replace") as log:
                lines = log.read().splitlines()
        except OSError:
            lines = []
        fatal = [line.partition("[FTL] ")[2] for line in lines if "[FTL] " in line]
        said = (fatal or lines or ["nothing"])[-1]
        elsewhere = Do("net relay", listen="HOST:PORT")
        fix = Hint("Fix that, or choose another address: {}.", elsewhere)
        return CommsError("NET_FAILED", f"nats-server stopped. It said: {said[:300]}", fix)

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, name)

    def _program(self) -> str:
        with contextlib.suppress(OSError), open(self._path("program")) as file:
            if os.access(path := file.read(), os.X_OK):
                return path
        return program.require()

    def _lock(self) -> filelock.BaseFileLock:
        if not os.path.isdir(self._folder):  # taking the lock would make it again
            raise files.damaged(self._folder)
        return filelock.FileLock(self._path("server.lock"), mode=0o600)

    def _process(self) -> psutil.Process | None:
        """The file's pid is only a hint. The process is remembered, in case the home is deleted."""
        hinted = None
        unusable = contextlib.suppress(OSError, ValueError, psutil.Error)
        with unusable, open(self._path("nats.pid")) as file:
            hinted = psutil.Process(int(file.read()))
        self._seen = next(filter(self._is_ours, (hinted, self._seen)), None)
        return self._seen

    def _is_ours(self, process: psutil.Process | None) -> bool:
        try:
            if not process or not process.is_running() or process.uids().real != os.getuid():
                return False
            return process.cmdline()[-2:] == ["--config", self._config]
        except psutil.Error:
            return False

    @contextlib.contextmanager
    def _logins(self, listen: str | None = None) -> Iterator[Logins]:
        with self._lock():
            saved = files.read(self._path("logins.json")) or {}
            logins: Logins = saved.get("logins", {})
            before = json.dumps(saved)
            yield logins
            saved = {"listen": listen or saved.get("listen"), "logins": logins}
            if not saved["listen"]:
                raise files.damaged(self._path("logins.json"))
            if json.dumps(saved) != before:
                files.write(self._path("logins.json"), json.dumps(saved))
            self._configure(saved["listen"], logins)

    def _configure(self, listen: str, logins: Logins) -> None:
        users = [
            {"user": user, "password": login["password"], "permissions": self._permissions(user)}
            for user, login in logins.items()
        ]
        # JSON is a form that nats-server reads. Paths are from its working folder.
        config = {
            "listen": listen,
            "ping_interval": "20s",
            "log_file": "nats.log",
            "log_size_limit": _LOG_BYTES,
            "jetstream": {"store_dir": "data"},
            "tls": {"cert_file": "certificate.pem", "key_file": "key.pem", "timeout": 10},
            "authorization": {"timeout": 12, "users": users},
        }
        text = json.dumps(config, indent=1)
        with contextlib.suppress(FileNotFoundError), open(self._config) as file:
            if file.read() == text:
                return
        files.write(self._config, text)
        if process := self._process():
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGHUP)

    def _permissions(self, user: str) -> dict[str, list[str]]:
        if user.startswith("invite-"):
            return relay.invite_permissions(user, self._own_id)
        return relay.permissions(user, runs_relay=user == self._own_id)

    def _make_certificate(self) -> None:
        """It is pinned, so it needs no dates that a wrong clock could fall outside."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "comms relay")])
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=datetime.datetime(1970, 1, 1),
            not_valid_after=datetime.datetime(9999, 12, 31, 23, 59, 59),
        ).sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        files.write(self._path("key.pem"), secret.decode())
        files.write(self._path("certificate.pem"), certificate.public_bytes(pem).decode())
