"""Where comms keeps its state."""

from __future__ import annotations

import os
import stat

from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.system import folders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _socket import socket

SOCKET = "broker.sock"
PULSE = "pulse.sock"
LOCK = "broker.lock"
SPAWN_LOCK = "spawn.lock"
SUCCESSOR = "successor"
LOG = "broker.log"
STORE = "comms.db"
CONFIG = "config.toml"
UNCERTAIN = "uncertain"
REPLACED = "replaced"
RESTORING = "restoring"
UNFINISHED = f"{RESTORING}/unfinished"

_ADDRESS_BYTES = 103  # macOS has the shortest sun_path


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("COMMS_HOME") or "~/.comms"
        path = os.path.expanduser(chosen)
        self.path = os.path.realpath(path) if os.path.isabs(path) else folders.real(path)

    def __truediv__(self, name: str) -> str:
        return os.path.join(self.path, name)

    def is_foreign(self, environment: dict[str, str]) -> bool:
        """Whether a process that comms started with these variables works for another home."""
        return environment.get("COMMS_HOME", self.path) != self.path

    def check_owner(self) -> None:
        """Refuse root a user's home: the files that it made there would lock the user out."""
        if os.geteuid() != 0:
            return  # anyone else is stopped by the folder's mode
        nearest = self.path
        while not os.path.exists(nearest):
            nearest = os.path.dirname(nearest)
        found = os.stat(nearest)
        shared = found.st_mode & stat.S_ISVTX  # as /tmp is
        if found.st_uid != 0 and not shared and not self._is_for_root(nearest):
            cause = f"comms is running as root, but {nearest} belongs to user {found.st_uid}."
            fix = "Run it as that user, without sudo, or set COMMS_HOME to a folder of root's."
            raise CommsError("HOME_UNUSABLE", cause, fix)

    def _is_for_root(self, nearest: str) -> bool:
        """Whether this is a new home that root has chosen, as in a container's mounted folder."""
        if nearest == self.path or "SUDO_UID" in os.environ or "DOAS_USER" in os.environ:
            return False
        home = os.path.realpath(os.path.expanduser("~"))
        return not folders.below(self.path, home)

    def prepare(self) -> None:
        """Create the folder, and take away any access that others have to it and its files."""
        self.check_owner()
        if any("\ud800" <= char <= "\udfff" for char in self.path):
            cause = f"The path of the comms home, {self.path!a}, is not UTF-8."
            raise CommsError("HOME_UNUSABLE", cause, "Set COMMS_HOME to another folder.")
        os.makedirs(self.path, 0o700, exist_ok=True)
        if os.stat(self.path).st_mode & stat.S_ISVTX:  # root could close /tmp to everyone else
            cause = f"{self.path} is shared by all users, and a comms home has to be private."
            raise CommsError("HOME_UNUSABLE", cause, "Set COMMS_HOME to a folder of its own.")
        # SQLite copies a read-only store's mode to these, which would outlast the store's repair.
        journals = (self / f"{STORE}-wal", self / f"{STORE}-shm")
        own = (SOCKET, PULSE, LOCK, SPAWN_LOCK, LOG, STORE, CONFIG)
        for path in (self.path, *journals, *(self / name for name in own)):
            try:
                mode = os.stat(path).st_mode & 0o777
                private = 0o600 if path in journals else mode & 0o700
                if mode != private:
                    os.chmod(path, private)
            except FileNotFoundError:
                continue

    def check_restored(self) -> None:
        """Between two renames of a restore, a home may have no store, or another store's files."""
        if os.path.exists(self / UNFINISHED):
            cause = f"A restore of {self.path} is unfinished. Nothing is lost."
            raise CommsError("STORE_FAILED", cause, Hint("Run {} again.", Do("restore", "FILE")))

    def open(self, name: str, flags: int) -> int:
        return os.open(self / name, flags | os.O_CREAT, 0o600)

    def connect(self, sock: socket, name: str) -> None:
        """Connect to one of the home's sockets, even if its path is too long for an address."""
        self.check_owner()
        if len(os.fsencode(self / name)) <= _ADDRESS_BYTES:
            return sock.connect(self / name)
        if not os.path.isdir("/proc/self/fd"):
            cause = f"The path {self / name} is too long for a socket."
            raise CommsError("HOME_UNUSABLE", cause, "Set COMMS_HOME to a shorter path.")
        folder = os.open(self.path, os.O_RDONLY)
        try:
            return sock.connect(f"/proc/self/fd/{folder}/{name}")
        finally:
            os.close(folder)

    def denied(self) -> CommsError:
        """Why connecting to the broker was not permitted."""
        try:
            found = os.stat(self / SOCKET)
            if found.st_uid == os.getuid() and not found.st_mode & stat.S_IWUSR:
                return CommsError("HOME_UNUSABLE", f"{self / SOCKET} is read-only.")
        except OSError:
            pass  # whatever denied the connection denies a look too
        cause = f"A sandbox, or another user's ownership, denies access to {self / SOCKET}."
        return CommsError("SANDBOXED", cause)

    def unusable(self, error: OSError) -> CommsError:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        return CommsError("HOME_UNUSABLE", f"Cannot use {self.path} as the comms home: {reason}.")
