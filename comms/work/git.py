"""Running Git as comms: with no hook, prompt or upkeep, since nobody is there to answer.

Only the commit that lands is made differently, in `landing.py`.
"""

import contextlib
import functools
import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from comms.protocol.errors import CommsError
from comms.system import folders

MARK = "COMMS_STEP"  # in the environment of every process that a step starts
# Git sets these for its hooks, and they would point every command at that hook's repository.
# `git rev-parse --local-env-vars` lists them, with the settings that do carry over.
LOCATION_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_INTERNAL_SUPER_PREFIX",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
NO_UPKEEP = ("gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false")  # each would outlive it
NO_HOOKS = "core.hooksPath=/dev/null"
NOBODY = ("user.name=comms", "user.email=comms@localhost")  # where Git has been told no name
GITLINK = "160000"  # the mode of a submodule's commit in a tree
SYMLINK = "120000"
ABSENT = "000000"

_SETTINGS = (*NO_UPKEEP, NO_HOOKS, "core.ignoreStat=false", "submodule.recurse=false")
_CHANGE_MEANINGS = ("GIT_DIFF_OPTS", "GIT_GLOB_PATHSPECS", "GIT_ICASE_PATHSPECS")
_RUN_HOOKS = {"checkout", "checkout-index", "clone", "fetch", "read-tree", "reset"}
_RUN_HOOKS |= {"update-index", "update-ref", "worktree", "write-tree"}
_SECONDS = 3600.0  # a checkout may have to download large files


class Crew:
    """The processes of one step, and what they share. Another thread may `stop` them."""

    def __init__(self, mark: str = "") -> None:
        self.mark = mark
        self.stopped = False
        self.named_hooks: Sequence[str] | None = None  # read when first needed, unless known
        self._git: subprocess.Popen[bytes] | None = None

    def stop(self) -> None:
        self.stopped = True
        if self._git:
            _end(self._git)

    def check(self) -> None:
        if self.stopped:
            raise CommsError("INTERRUPTED", "It was interrupted.", "Repeat it.")

    @contextlib.contextmanager
    def running(self, git: subprocess.Popen[bytes]) -> Iterator[None]:
        self._git = git
        with git:
            try:
                self.check()
                yield
            finally:
                _end(git)
        self.check()


def _end(git: subprocess.Popen[bytes]) -> None:
    """Git removes its lock files on this signal. Its filters are in its group."""
    if git.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(git.pid, signal.SIGTERM)


class Killed(CommsError):
    """Git had no chance to remove its lock files."""


class Answer(NamedTuple):
    status: int
    output: bytes


class Difference(NamedTuple):
    """One path that differs between two trees."""

    path: str
    old_mode: str
    mode: str
    object: str


@dataclass(frozen=True)
class Git:
    """Git in one folder. Calling it gives the output as text, without its last newline."""

    folder: str
    crew: Crew
    index: str | None = None  # a file to use in place of its own

    def at(self, folder: str) -> "Git":
        return Git(folder, self.crew)

    def with_index(self, index: str) -> "Git":
        return replace(self, index=index)

    def __call__(self, *args: str, settings: Sequence[str] = ()) -> str:
        return os.fsdecode(self.run(*args, settings=settings).output).removesuffix("\n")

    def ask(self, *args: str) -> str | None:
        """For a command whose exit status 1 means "no" or "none"."""
        answer = self.run(*args, allowed=(0, 1))
        if answer.status:
            return None
        return os.fsdecode(answer.output).removesuffix("\n")

    def words(self, *args: str, given: Iterable[str] = ()) -> list[str]:
        """For a command with `-z`, which reads and writes words that each end in a zero byte."""
        return split(self.run(*args, stdin=joined(given)).output)

    def run(
        self,
        *args: str,
        stdin: bytes = b"",
        allowed: Sequence[int] = (0,),
        settings: Sequence[str] = (),
    ) -> Answer:
        """Any other exit status is GIT_FAILED, so a Git that was killed never passes for a "no"."""
        if args[0] in _RUN_HOOKS:
            settings = (*self.configured_hooks_off(), *settings)
        argv = ["git", "-C", self.folder, *options([*_SETTINGS, *settings]), *args]
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self._environment,
                start_new_session=True,
            )
            with self.crew.running(process):
                output, complaint = process.communicate(stdin, _SECONDS)
        except OSError as error:
            cause = f"Git could not be run: {error.strerror}."
            raise CommsError("GIT_FAILED", cause, "Install Git, or add it to PATH.") from None
        except subprocess.TimeoutExpired:
            raise self._failure(args[0], "it did not end") from None
        if process.returncode < 0:
            raise self._failure(args[0], f"it was killed by signal {-process.returncode}", Killed)
        if process.returncode not in allowed:
            said = " ".join(complaint.decode(errors="replace").split())[-500:]
            raise self._failure(args[0], said)
        return Answer(process.returncode, output)

    def _failure(self, command: str, said: str, kind: type[CommsError] = CommsError) -> CommsError:
        cause = f"git {command} failed in {folders.storable(self.folder)}: {said.rstrip('.')}."
        return kind("GIT_FAILED", cause)

    @functools.cached_property
    def _environment(self) -> dict[str, str]:
        dropped = (*LOCATION_VARIABLES, *_CHANGE_MEANINGS)
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        env["GIT_TERMINAL_PROMPT"] = "0"
        env["GIT_OPTIONAL_LOCKS"] = "0"  # so that looking never rewrites an index
        env[MARK] = self.crew.mark
        if self.index:
            env["GIT_INDEX_FILE"] = self.index
        return env

    def configured_hooks_off(self) -> list[str]:
        """A newer Git also runs hooks that its config names, wherever `core.hooksPath` points."""
        if self.crew.named_hooks is None:
            self.crew.named_hooks = [hook_name(key) for key, _ in self.config(r"^hook\..+\.event$")]
        return [f"hook.{name}.enabled=false" for name in self.crew.named_hooks]

    def config(self, pattern: str, *flags: str) -> list[tuple[str, str]]:
        """The person's settings whose keys match, in order, so that the last of a key counts."""
        command = "config", "--null", "--show-scope", *flags, "--get-regexp", pattern
        words = split(self.run(*command, allowed=(0, 1)).output)
        settings = []
        for scope, setting in zip(words[::2], words[1::2], strict=True):
            key, _, value = setting.partition("\n")
            if not (scope == "command" and f"{key}={value}".lower() == NO_HOOKS.lower()):
                settings.append((key, value))
        return settings

    def resolve(self, *names: str) -> list[str | None]:
        """The object that each name means, if any. One process answers for all."""
        asked = os.fsencode("".join(f"{name}\n" for name in names))
        lines = self.run("cat-file", "--batch-check=%(objectname)", stdin=asked).output.splitlines()
        return [None if b" " in line else line.decode() for line in lines]

    def contains(self, commit: str, ancestor: str) -> bool:
        if commit == ancestor:
            return True
        return self.ask("merge-base", "--is-ancestor", ancestor, commit) is not None

    def differences(self, old: str, new: str) -> list[Difference]:
        words = self.words(
            "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new
        )
        found = []
        for fields, path in zip(words[::2], words[1::2], strict=True):
            old_mode, mode, _, name, _ = fields.removeprefix(":").split()
            found.append(Difference(path, old_mode, mode, name))
        return found

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        """A commit of comms' own, unsigned, on no branch."""
        command = ["commit-tree", "--no-gpg-sign", tree, "-m", message.replace("\0", "")]
        for parent in parents:
            command += ["-p", parent]
        try:
            return self(*command)
        except CommsError:
            if not (settings := self.name_if_missing()):
                raise
            return self(*command, settings=settings)

    def name_if_missing(self) -> Sequence[str]:
        """Settings that let a commit be made where Git has been told nobody's name."""
        for role in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"):
            if self.run("var", role, allowed=(0, 128)).status:
                return NOBODY
        return ()


def hook_name(key: str) -> str:
    return key.removeprefix("hook.").removesuffix(".event")


def options(settings: Iterable[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def joined(words: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(word) + b"\0" for word in words)


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def literal(paths: Iterable[str]) -> list[str]:
    """As pathspecs, in which a star or a colon is only that."""
    return [f":(literal){path}" for path in paths]
