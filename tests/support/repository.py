"""A real Git repository, in an environment built from nothing."""

import os
import subprocess

_ENV = {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1"}
_WHO = ("-c", "user.name=Test", "-c", "user.email=test@localhost")


def git(folder, *args):
    argv = ["git", "-C", str(folder), *_WHO, *map(str, args)]
    done = subprocess.run(argv, env=_ENV, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def commit(folder, **files):
    """Write the files, commit everything, and give the commit."""
    for name, text in files.items():
        (folder / name).write_text(text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", " ".join(files) or "Nothing")
    return git(folder, "rev-parse", "HEAD")


def create(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--template=", "--initial-branch=main")
    commit(folder, **files)
    return folder
