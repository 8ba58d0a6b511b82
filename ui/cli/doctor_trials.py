"""What `comms doctor` tries out, because looking cannot tell. Each trial leaves nothing behind."""

import contextlib
import os
import sqlite3
import tempfile

import psutil

from comms.client.blocking import Client
from comms.client.stop import stop_broker
from comms.hosts.steps import Finding
from comms.protocol.errors import CommsError
from comms.protocol.operations.consent import Decide, Pair
from comms.protocol.operations.inspection import Inspect
from comms.protocol.operations.mail import Send, Take
from comms.protocol.operations.sessions import Hello
from comms.system import fence
from comms.system.home import Home

_WRITE_BYTES = 256 << 10  # a few commits' worth
# As Linux and macOS name them. SQLite's WAL and the broker's socket both need one kernel.
_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "afs", "9p", "ceph", "lustre"),
    *("gpfs", "beegfs", "fuse.sshfs", "fuse.glusterfs", "fuse.rclone", "fuse.s3fs"),
}


def disk(home: Home) -> list[Finding]:
    """Whether the home's file system is a local one, and takes a write."""
    place = home.path
    while not os.path.isdir(place):
        place = os.path.dirname(place)
    if kind := network_file_system(place):
        detail = f"the home is on a network file system ({kind}), where its store is not safe"
        return [Finding("Disk", False, detail, "Set COMMS_HOME to a folder on a local disk.")]
    try:
        with tempfile.TemporaryFile(dir=place) as file:
            file.write(os.urandom(_WRITE_BYTES))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise CommsError("STORE_FAILED", f"A write in {place} failed: {error.strerror}.") from None
    return [Finding("Disk", True, "local, and a write succeeded")]


def network_file_system(path: str) -> str | None:
    """The kind of file system that the path is on, if it is one of a network."""
    kind, longest = "", -1
    for mount in psutil.disk_partitions(all=True):
        point = mount.mountpoint.rstrip("/")
        # Of two mounts at one point, the later covers the earlier.
        if f"{path}/".startswith(f"{point}/") and len(point) >= longest:
            kind, longest = mount.fstype, len(point)
    return kind if kind in _NETWORK_FILE_SYSTEMS else None


def fence_holds(home: Home) -> list[Finding]:
    """Whether the system can keep a worker in a worktree from writing outside it."""
    kind, reason = fence.probe()
    if kind is None:
        fix = "Workers in worktrees need one: allow user namespaces or Landlock."
        return [Finding("Fence", False, f"none works here. {reason}", fix)]
    detail = f"{kind} stopped a write outside a folder, and let one inside through. {reason}"
    return [Finding("Fence", True, detail.rstrip(". "))]


def round_trip(home: Home) -> list[Finding]:
    """Start a broker in a scratch home, and pass one message through it.

    That tries this Python, its libraries, its SQLite and the watching of processes together.
    """
    with tempfile.TemporaryDirectory(prefix="comms-doctor-") as folder:
        scratch = Home(folder)
        try:
            _exchange(scratch)
        except CommsError as error:
            fix = "Install comms again, with another build of Python if that does not help."
            return [Finding("Trial", False, f"a scratch broker failed: {error.message}", fix)]
        finally:
            stop_broker(scratch)
    detail = f"a scratch broker carried a message, with SQLite {sqlite3.sqlite_version}"
    return [Finding("Trial", True, detail)]


def _exchange(home: Home) -> None:
    def client(session: str) -> contextlib.closing[Client]:
        return contextlib.closing(Client(Hello(session=session, shell=os.getpid()), home))

    with client("a") as a, client("b") as b:
        b.request(Take())
        pairing = a.request(Pair(peer="b", human=True))
        if pairing.card:
            a.request(Decide(request=pairing.card.id, answer="yes", human=True))
        a.request(Send(id=a.calls.new_id(), to="b", text="A trial"))
        taken, found = b.request(Take()).messages, b.request(Inspect(search="trial")).messages
    if pairing.peer.presence != "away":
        raise CommsError("INTERNAL", "it cannot see which processes live.")
    if not (taken and found):
        raise CommsError("INTERNAL", "a message did not arrive, or search did not find it.")
