"""Running a project's commands: bounded in time and in output, and leaving no process behind."""

import contextlib
import os
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from typing import IO, Literal

from comms.protocol import durations
from comms.protocol.errors import CommsError
from comms.protocol.inert import one_line
from comms.protocol.work_records import Execution, Facts, Step
from comms.system import folders, identity
from comms.system.processes.family import Family
from comms.work.git import MARK
from comms.work.site import Site
from comms.work.surroundings import Surroundings

CommandKind = Literal["setup", "check", "commit"]

LOG_BYTES = 1 << 20  # of a command's start, and as much of its end
_TAIL_CHARS = 4_000
_LOOK_SECONDS = 0.1
_DRAIN_SECONDS = 2.0  # a server that was spared may hold the pipe for good
_NO_FENCE = 125, "The fence could not be raised"  # how its launcher exits, and what it says
# If this process is killed, the pipe closes with no line in it.
_WATCHDOG = 'read line || kill -s KILL -- "-$0"'
# These say who started the step, and the project's code is someone else.
_NOT_INHERITED = (identity.WORKER, "COMMS_SESSION", *identity.HOST_MARKS)


def home_of(step: Step) -> str:
    return os.path.dirname(os.path.dirname(step.folder))


def end_strays(mark: str, leader: int | None = None) -> None:
    Family(None, mark, leader, certain=True, since=0, mark=MARK).end()


def unwritable(error: OSError) -> CommsError:
    where = f" ({folders.storable(str(error.filename))})" if error.filename else ""
    cause = f"A file could not be read or written: {error.strerror or error}{where}."
    return CommsError(
        "GIT_FAILED", cause, "Free some disk space or mend that file, then try again."
    )


def failed(what: str, commands: Sequence[Execution]) -> Facts:
    """The facts of a step whose last command failed. `what` starts the sentence."""
    last = commands[-1]
    fate = f"exited with status {last.status}"
    if last.status is None:
        fate = f"ran out of time after {durations.in_prose(round(last.seconds))}"
    detail = f"{what}, `{one_line(last.line)[:200]}`, {fate}. Its output is in {last.log}."
    return Facts(outcome="failed", code="CHECK_FAILED", detail=detail, commands=commands)


class Shell:
    """Runs commands in one worktree, and keeps the record of each."""

    def __init__(self, site: Site, step: Step) -> None:
        self._site = site
        self._step = step
        self._around = Surroundings(
            site.path, step.checkout, home_of(step), step.number, step.confine
        )
        self.commands: list[Execution] = []

    def run_all(self, kind: CommandKind, lines: Sequence[str]) -> bool:
        """Run the shell lines in order, until one fails. Whether all of them passed."""
        folder = os.path.normpath(os.path.join(self._site.path, self._step.checkout.folder))
        if lines:
            os.makedirs(folder, exist_ok=True)
        return all(self.run(kind, line, ["/bin/sh", "-c", line], folder) for line in lines)

    def run(
        self, kind: CommandKind, line: str, argv: Sequence[str], cwd: str, terminal: bool = False
    ) -> bool:
        """With `terminal` it stays in this process's session, and can ask for a passphrase."""
        self._site.crew.check()
        began = time.monotonic()
        with _Log(self._step.folder, kind) as log:
            process = subprocess.Popen(
                self._around.wrap(argv),
                cwd=cwd,
                env=self._environment(cwd, terminal),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=not terminal,
            )
            leader = None if terminal else process.pid
            assert process.stdout
            log.follow(process.stdout)
            with _watchdog(leader):
                try:
                    status = self._wait(process, began + self._step.checkout.seconds)
                finally:
                    end_strays(self._site.crew.mark, leader)
                    process.kill()
                    process.wait()
        if status == _NO_FENCE[0] and log.tail.startswith(_NO_FENCE[1]):
            fix = "Mend that, or set confine = false in the profile."
            raise CommsError("NOT_ALLOWED", f"{one_line(log.tail)} Nothing was run.", fix)
        seconds = round(time.monotonic() - began, 2)
        tail = "" if status == 0 else log.tail
        self.commands.append(
            Execution(line=line, status=status, seconds=seconds, log=log.path, tail=tail, kind=kind)
        )
        return status == 0

    def _wait(self, process: subprocess.Popen[bytes], deadline: float) -> int | None:
        while time.monotonic() < deadline:
            self._site.crew.check()
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_LOOK_SECONDS)
        return None

    def _environment(self, cwd: str, terminal: bool) -> dict[str, str]:
        env = self._around.environment(os.environ)
        for name in _NOT_INHERITED:
            env.pop(name, None)
        if not terminal:
            # Or a passphrase would be asked for in whatever runs there now.
            env.pop("GPG_TTY", None)
        # The code is a worker's, so it must not pass for a person if it runs comms.
        agent = os.path.basename(self._step.worktree.path)
        return env | {"PWD": cwd, MARK: self._site.crew.mark, identity.MARK: agent}


@contextlib.contextmanager
def _watchdog(group: int | None) -> Iterator[None]:
    if group is None:
        yield
        return
    argv = ["/bin/sh", "-c", _WATCHDOG, str(group)]
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.communicate(b"\n")


class _Log:
    """A command's output. The start is written as it comes, and the end when it is over."""

    def __init__(self, folder: str, name: str) -> None:
        os.makedirs(f"{folder}/logs", 0o700, exist_ok=True)
        self.path = f"{folder}/logs/{len(os.listdir(f'{folder}/logs')) + 1}.{name}.log"
        self._file = open(os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", 0)  # noqa: SIM115
        self._size = 0
        self._end = bytearray()
        self._fault: OSError | None = None
        self._reader: threading.Thread | None = None

    @property
    def tail(self) -> str:
        return self._end.decode(errors="replace")[-_TAIL_CHARS:]

    def follow(self, pipe: IO[bytes]) -> None:
        self._reader = threading.Thread(target=self._read, args=(pipe,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while data := os.read(pipe.fileno(), 1 << 16):
                self._write(data[: max(0, LOG_BYTES - self._size)])
                self._size += len(data)
                self._end += data
                del self._end[:-LOG_BYTES]

    def _write(self, data: bytes | bytearray) -> None:
        try:
            if not self._file.closed:
                self._file.write(data)
        except OSError as error:
            self._fault = error

    def __enter__(self) -> "_Log":
        return self

    def __exit__(self, *raised: object) -> None:
        if self._reader:
            self._reader.join(_DRAIN_SECONDS)
        unwritten = self._size - LOG_BYTES
        if unwritten > LOG_BYTES:
            self._write(f"\n[comms left out {unwritten - LOG_BYTES:,} bytes]\n".encode())
        if unwritten > 0:
            self._write(self._end[-unwritten:])
        self._file.close()
        if self._fault and not any(raised):
            raise self._fault
