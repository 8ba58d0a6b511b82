import json
import resource
from types import SimpleNamespace

import psutil

from comms.ui.cli.doctor_trials import network_file_system
from support.python import python_with


def failures(box, **options):
    checks = json.loads(box.run(None, "doctor", "--json", status=1, **options).stdout)["checks"]
    return {check["subject"]: check["detail"] for check in checks if not check["ok"]}


def test_doctor_tries_a_write(box):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    # Under this limit, Python would leave bytecode files that are cut short.
    found = failures(box, preexec_fn=fill_the_disk, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "A write in" in found["Disk"]


def test_doctor_tries_a_broker_and_names_a_sqlite_that_is_too_old(box):
    old = python_with(box.root / "old", "import sqlite3; sqlite3.sqlite_version_info = (3, 31, 1)")
    (trial,) = failures(box, python=old).values()
    assert "comms needs 3.35" in trial
    assert not box.home.exists()


def test_the_nearest_mount_decides_whether_a_home_is_on_the_network(monkeypatch):
    mounts = {"/": "ext4", "/home": "nfs4", "/home/me/local": "tmpfs"}
    listed = [SimpleNamespace(mountpoint=point, fstype=kind) for point, kind in mounts.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: listed)
    assert network_file_system("/home/me/.comms") == "nfs4"
    assert network_file_system("/home/me/local/.comms") is None
    assert network_file_system("/homework") is None
