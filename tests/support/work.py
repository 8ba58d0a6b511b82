"""A person's repository, and the steps of work in it with no broker: the test chooses each one."""

import os
import subprocess
from pathlib import Path

from comms.protocol.work_records import Step, Worktree
from comms.work import steps, survey

from . import repository
from .repository import git


def write(folder, **files):
    """A double underscore in a name stands for a slash, and `dot_` for a leading dot."""
    for name, text in files.items():
        path = Path(folder, name.replace("__", "/").replace("dot_", "."))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def sign_with_ssh(folder, key):
    """Has the repository sign every commit with a new key, and trust that key."""
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers = Path(f"{key}.signers")
    signers.write_text(f"* {Path(f'{key}.pub').read_text()}")
    git(folder, "config", "gpg.format", "ssh")
    git(folder, "config", "user.signingKey", key)
    git(folder, "config", "gpg.ssh.allowedSignersFile", signers)
    git(folder, "config", "commit.gpgSign", "true")


def files_of(folder):
    paths = (path for path in Path(folder).rglob("*") if ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in paths if path.is_file()}


class Project:
    def __init__(self, root, *init, **files):
        self.root = root
        self.home = root / ".comms"
        self.path = root / "project"
        self.path.mkdir(exist_ok=True)
        git(self.path, "init", "--template=", "--initial-branch=main", *init)
        git(self.path, "config", "user.name", "The Person")
        git(self.path, "config", "user.email", "person@localhost")
        self.commit(**{"shared": "one\n", "dot_gitignore": "*.out\n.env\n", **files})
        self._count = 0

    def git(self, *args):
        return git(self.path, *args)

    def commit(self, **files):
        write(self.path, **files)
        return repository.commit(self.path)

    def hook(self, name, text):
        script(self.path / ".git/hooks" / name, text)

    def state(self):
        """All of the person's that a refusal must leave as it was."""
        looks = ("rev-parse HEAD", "status --porcelain", "stash list", "diff --cached")
        return files_of(self.path), [self.git(*look.split()) for look in looks]

    def plan(self, **terms):
        self._count += 1
        return Work(self, f"w-{self._count}", survey.survey(str(self.path), **terms))

    def start(self, **terms):
        work = self.plan(**terms)
        work.done("prepare")
        return work

    def attempt(self, terms=None, **files):
        work = self.start(**terms or {})
        write(work.path, **files)
        work.record()
        return work


class Work:
    def __init__(self, project, name, checkout):
        self.checkout = checkout
        self.path = project.home / "worktrees" / name
        self.folder = project.home / "workers" / name
        self.worktree = Worktree(
            path=str(self.path),
            branch=f"comms-{name}",
            origin=checkout.origin,
            base=survey.start(checkout.origin, checkout.target),
        )

    def step(self, kind, **fields):
        fields = {"commit": self.worktree.head, "message": "Do the work", **fields}
        place = {"worktree": self.worktree, "checkout": self.checkout}
        return Step(kind=kind, folder=str(self.folder), **place, **fields)

    def do(self, kind, **fields):
        facts = steps.perform(self.step(kind, **fields))
        if facts.snapshot:
            self.worktree.head = facts.snapshot.commit
        return facts

    def done(self, kind, **fields):
        facts = self.do(kind, **fields)
        assert facts.outcome == "done", facts
        return facts

    def sh(self, line):
        """As its worker, with no fence."""
        subprocess.run(["sh", "-ec", line], cwd=self.path, env=os.environ, check=True)

    def record(self):
        return self.done("record").snapshot

    def advance(self, built):
        return self.do("advance", tip=built.tip, commit=built.commit)

    def land(self, **fields):
        landed = self.advance(self.done("build", **fields))
        assert landed.outcome == "done", landed
        return landed

    def holdings(self):
        return self.done("inspect").holdings

    def remove(self, **fields):
        return self.done("remove", commit=self.holdings().commit, **fields)
