"""Copies of comms laid out as they are installed: today's, or an earlier one from Git's history."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "728bd56"
_PLACES = {"comms": "comms", "broker": "comms/broker", "ui": "comms/ui"}


def copy_of_today(folder):
    for source, target in _PLACES.items():
        shutil.copytree(
            ROOT / source, folder / target, ignore=shutil.ignore_patterns("__pycache__")
        )
    return folder


def copy_of(revision, folder):
    """None where there is no such history, as in a shallow clone."""
    for source, target in _PLACES.items():
        git = ["git", "-c", "safe.directory=*", "-C", ROOT, "archive", f"{revision}:{source}"]
        archive = subprocess.run(git, capture_output=True)
        if archive.returncode:
            return None
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            for member in filter(tarfile.TarInfo.isfile, files):
                path = folder / target / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(files.extractfile(member).read())
    return folder
