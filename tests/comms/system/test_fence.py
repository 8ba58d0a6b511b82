"""Each kind of fence that this system has, as an ordinary user, and as root where the tests are."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from comms.protocol.errors import CommsError
from comms.system import fence
from comms.system.fence import Fence

NOBODY = 65534
USERS = [0, NOBODY] if os.geteuid() == 0 else [os.geteuid()]


class Yard:
    """A closed project with an open folder inside, a closed file, and a neighbour."""

    def __init__(self, root, kind, user):
        self.root = root
        self.kind = kind
        self.user = user
        for folder in ("my project/src", "my project/objects", "neighbour"):
            (root / folder).mkdir(parents=True)
        for name in ("my project/src/a", "settings", "neighbour/b"):
            (root / name).write_text("mine")
        (root / "shortcut").symlink_to("my project")
        for path in (root, *root.rglob("*")):
            os.lchown(path, user, -1)
        closed = [f"{root}/shortcut", f"{root}/settings", f"{root}/missing"]
        self.fence = Fence(closed, [f"{root}/my project/objects"])

    def run(self, *argv, cwd="."):
        return subprocess.run(
            self.fence.wrap_in(self.kind, argv),
            cwd=self.root / cwd,
            env={"PATH": os.defpath, "HOME": str(self.root), "TMPDIR": str(self.root)},
            user=self.user,
            capture_output=True,
            text=True,
        )

    def sh(self, line, cwd="."):
        return self.run("sh", "-ec", line, cwd=cwd)


@pytest.fixture(params=USERS, ids=lambda user: "root" if user == 0 else "user")
def user(request):
    return request.param


@pytest.fixture(params=fence._KINDS[sys.platform])
def yard(request, user, monkeypatch):
    if fault := fence.fault_of(request.param):
        pytest.skip(fault)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as programs:
        if user != os.geteuid():  # who may be unable to reach this checkout, or its Python
            os.chmod(programs, 0o755)
            monkeypatch.setattr(fence, "_LINUX", shutil.copy(fence._LINUX, programs))
            monkeypatch.setattr(sys, "executable", shutil.which("python3", path=os.defpath))
        yield Yard(Path(folder).resolve(), request.param, user)


def contents(root):
    return {path: path.is_file() and path.read_text() for path in root.rglob("*")}


def test_nothing_changes_what_is_read_only(yard):
    before = contents(yard.root / "my project")
    for cwd, line in (
        (".", "echo x >> 'my project/src/a'"),
        (".", "echo x > shortcut/src/a"),
        (".", "rm shortcut/src/a"),
        (".", "mkdir shortcut/new"),
        (".", "mv 'my project' elsewhere"),
        (".", "mv neighbour/b shortcut/src/a"),
        (".", "ln shortcut/src/a neighbour/twin; echo x > neighbour/twin"),
        (".", "echo x > settings"),
        (".", "echo x > neighbour/new; mv neighbour/new settings"),
        ("my project/src", "echo x > a"),
        ("my project/objects", "echo x > ../src/a"),
    ):
        done = yard.sh(line, cwd)
        assert done.returncode not in (0, 125), (line, done.stderr)
    assert contents(yard.root / "my project") == before
    assert (yard.root / "settings").read_text() == "mine"


def test_the_rest_works_as_before(yard):
    done = yard.sh(
        """
        cat shortcut/src/a
        mkdir shortcut/objects/ab; echo x > shortcut/objects/t
        ln shortcut/objects/t shortcut/objects/ab/c; rm shortcut/objects/t
        echo y > neighbour/b
        mkdir -p ~/.cache/tool; rm "$(mktemp)"
        id -u 2>/dev/null
        """
    )
    assert (done.stdout, done.stderr) == (f"mine{yard.user}\n", "")
    assert (yard.root / "my project/objects/ab/c").read_text() == "x\n"
    assert (yard.root / "neighbour/b").read_text() == "y\n"
    (yard.root / "my project/src/a").write_text("still writable outside")


def test_a_socket_in_a_read_only_folder_can_be_reached(yard):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(yard.root / "my project/door"))
        os.chown(server.getsockname(), yard.user, -1)
        server.listen()
        dial = "import socket; socket.socket(socket.AF_UNIX).connect('my project/door')"
        assert yard.run(sys.executable, "-c", dial).returncode == 0


def test_the_command_is_the_process_itself_with_the_usual_signals(yard):
    assert yard.sh("kill -PIPE $$").returncode == -signal.SIGPIPE
    assert yard.sh("exit 7").returncode == 7
    assert "no-such-program" in yard.run("no-such-program").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the kinds of Linux")
def test_where_mounts_are_refused_nothing_runs_unfenced_and_landlock_is_found(tmp_path):
    if fault := fence.fault_of("landlock"):
        pytest.skip(fault)

    def refusing_mounts(argv):  # as Landlock does
        outer = Fence([]).wrap_in("landlock", argv)
        return subprocess.run(outer, env={}, capture_output=True, text=True)

    done = refusing_mounts(Fence([]).wrap_in("mounts", ["/bin/sh", "-c", "echo ran"]))
    assert (done.returncode, done.stdout) == (125, "")
    assert "The fence could not be raised" in done.stderr
    probing = "from comms.system import fence; print(*fence.probe())"
    assert refusing_mounts([sys.executable, "-c", probing]).stdout.startswith("landlock mounts: ")


def test_with_no_fence_a_command_is_refused(monkeypatch):
    monkeypatch.setattr(fence, "probe", lambda: fence.Probe(None, "mounts: refused."))
    with pytest.raises(CommsError, match="No fence works here: mounts: refused"):
        Fence(["/"]).wrap(["true"])


def test_a_path_never_becomes_part_of_a_seatbelt_profile(tmp_path):
    odd = tmp_path.resolve() / '")) (allow default'
    (odd / "open").mkdir(parents=True)
    _, _, profile, *rest = Fence([str(odd)], [f"{odd}/open"]).wrap_in("seatbelt", ["true"])
    assert str(tmp_path) not in profile
    assert rest == [f"-DCLOSED_0={odd}", f"-DOPEN_0={odd}/open", "--", "true"]
