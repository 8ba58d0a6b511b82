"""One generation's work, which leaves its result in a file; and a command's kind of it."""

import os
import re
import shutil
import time
from collections.abc import Callable, Sequence
from typing import IO, Protocol, TypeVar

from comms.client.session import Session
from comms.hosts import registry
from comms.hosts.events import sockets_folder
from comms.hosts.headless import Driver, Failure
from comms.protocol.inert import one_line
from comms.protocol.operations import Operation
from comms.protocol.operations.mail import Admit
from comms.protocol.records import Message, Record
from comms.protocol.worker_records import Job, Trouble, Usage, file_of, folder_of, scratch_of
from comms.system import identity
from comms.work import card
from comms.work.surroundings import Surroundings
from comms.workers.child import Child, decoder
from comms.workers.transcript import private

RESULT_BYTES = 64 << 20
_COPIED = re.compile(r"\d+\.(assignment|result)\.txt")
R = TypeVar("R", bound=Record)


class Ask(Protocol):
    """A call to the broker that outlasts an outage."""

    async def __call__(self, request: Operation[R]) -> R: ...


class Work:
    context: str | None = None
    usage: Usage | None = None
    trouble: Trouble | None = None
    tool: str | None = None
    title = ""  # the start of its assignment, for a commit

    def __init__(
        self,
        session: Session,
        ask: Ask,
        job: Job,
        generation: int,
        note: Callable[[str, str], None],
    ) -> None:
        self.session, self.ask, self.job, self.note = session, ask, job, note
        self.generation, self.home = generation, session.link.calls.home
        self.result_path = file_of(self.home, session.id, generation, "result")
        self.child = Child(self.output, note)
        self.admitted: list[str] = []
        self.deadline = time.time() + job.plan.timeout

    async def run(self) -> None:
        """Until the work is over. Raises Failure if it is already clear that it failed."""
        raise NotImplementedError

    def output(self, data: bytes) -> None:
        raise NotImplementedError

    def check(self) -> None:
        """Raises Failure unless it succeeded. Called once all its output is in."""
        raise NotImplementedError

    def keep_partial(self) -> None:
        """It did not complete: put what there is of a result in the file."""

    async def _take_assignment(self) -> tuple[Message, list[Message]]:
        """Also returns the other mail that was claimed on the way."""
        taken: dict[str, Message] = {}
        while self.job.assignment not in taken:
            taken |= {message.id: message for message in await self.session.take(wait=None)}
        assignment = taken.pop(self.job.assignment)
        with open(self._assignment_path, "wb", opener=private) as file:
            file.write(assignment.text.encode())
        self.note("mail", assignment.text)
        self.title = one_line(assignment.subject)[:72]
        return assignment, list(taken.values())

    @property
    def _assignment_path(self) -> str:
        return file_of(self.home, self.session.id, self.generation, "assignment")

    async def _start(
        self, argv: Sequence[str], stdin: IO[bytes] | int, host: Driver | None = None
    ) -> None:
        """Start its program: in a worktree, inside the fence and away from the person's tree."""
        plan = self.job.plan
        dropped = [name for each in registry.hosts() for name in each.own_variables]
        env = {name: value for name, value in os.environ.items() if name not in dropped}
        own = self._own_variables()
        if checkout := self.job.checkout:
            confine = plan.confine and not (host and host.own_sandbox)
            around = Surroundings(plan.tree, checkout, self.home.path, self.job.number, confine)
            env = around.environment(env, argv[:1] if host else ())
            writable = [folder_of(self.home, self.session.id), self.home / sockets_folder()]
            argv = around.wrap(argv, writable)
            if warning := card.warning(checkout, plan.confine):
                self.note("comms", warning)
        await self.child.start(
            argv, plan.cwd, env | own | (host.environment if host else {}), stdin
        )

    def _own_variables(self) -> dict[str, str]:
        return {
            "PWD": self.job.plan.cwd,
            identity.MARK: self.session.id,
            identity.WORKER: self.session.id,
            "COMMS_WORKER_DIR": self._scratch(),
            "COMMS_GENERATION": str(self.generation),
            "COMMS_DEADLINE": str(int(self.deadline)),
        }

    def _scratch(self) -> str:
        """The worker's own folder, with copies of its assignments and earlier results."""
        folder = folder_of(self.home, self.session.id)
        scratch = scratch_of(self.home, self.session.id)
        os.makedirs(scratch, 0o700, exist_ok=True)
        for name in os.listdir(folder):
            copy = os.path.join(scratch, name)
            if _COPIED.fullmatch(name) and not os.path.lexists(copy):
                shutil.copy(os.path.join(folder, name), copy)
        return scratch

    def _admit(self, ids: list[str]) -> None:
        self.admitted += ids
        if ids:
            self.session.link.tell(Admit(ids=ids))

    def _keep(self, data: bytes) -> None:
        try:
            with open(self.result_path, "ab", opener=private) as file:
                if file.tell() + len(data) > RESULT_BYTES:
                    raise Failure(f"Its output is over the limit of {RESULT_BYTES >> 20} MiB.")
                file.write(data)
        except OSError as error:
            raise Failure(f"Its output could not be saved: {error.strerror}.") from None


class CommandWork(Work):
    """The assignment is its stdin. Other mail waits until it runs `comms inbox`."""

    async def run(self) -> None:
        self._decode = decoder()
        assignment, others = await self._take_assignment()
        if others:
            await self.session.release((message.id for message in others), unseen=True)
        with open(self._assignment_path, "rb") as stdin:
            await self._start(self.job.plan.argv, stdin)
        self._admit([assignment.id])
        await self.child.exited.wait()

    def output(self, data: bytes) -> None:
        self._keep(data)
        self.note("stdout", self._decode(data))

    def check(self) -> None:
        if self.child.status:
            raise Failure(f"It {self.child.fate}.", self.child.complaint)
