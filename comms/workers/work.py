"""One generation's work, which leaves its result in a file; and a command's kind of it."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

from comms.client.session import Session
from comms.hosts.headless import Failure
from comms.protocol.records import Message
from comms.protocol.worker_records import Job, Usage, file_of, folder_of
from comms.system import identity
from comms.workers.child import Child, decoder
from comms.workers.processes import WORKER
from comms.workers.transcript import private

RESULT_BYTES = 64 << 20
Ask = Callable[[str], Awaitable[dict[str, Any]]]  # a call to the broker that outlasts an outage


class Work:
    context: str | None = None
    usage: Usage | None = None
    tool: str | None = None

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

    async def run(self) -> None:
        """Until the work is over. Raises Failure if it is already clear that it failed."""
        raise NotImplementedError

    def output(self, data: bytes) -> None:
        raise NotImplementedError

    def check(self) -> None:
        """Raises Failure unless it succeeded. Called once all its output is in."""
        raise NotImplementedError

    async def _take_assignment(self) -> tuple[Message, list[Message]]:
        """Also returns the other mail that was claimed on the way."""
        taken: dict[str, Message] = {}
        while self.job.assignment not in taken:
            taken |= {message.id: message for message in await self.session.take(wait=None)}
        assignment = taken.pop(self.job.assignment)
        with open(self._assignment_path, "wb", opener=private) as file:
            file.write(assignment.text.encode())
        self.note("mail", assignment.text)
        return assignment, list(taken.values())

    @property
    def _assignment_path(self) -> str:
        return file_of(self.home, self.session.id, self.generation, "assignment")

    @property
    def _environment(self) -> dict[str, str]:
        return {
            **os.environ,
            "PWD": self.job.plan.cwd,
            identity.MARK: self.session.id,
            WORKER: self.session.id,
            "COMMS_WORKER_DIR": folder_of(self.home, self.session.id),
            "COMMS_GENERATION": str(self.generation),
        }

    def _admit(self, ids: list[str]) -> None:
        self.admitted += ids
        if not self.session.link.calls.fatal:
            self.session.link.begin("admit", {"ids": ids})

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
            await self.child.start(self.job.plan.argv, self.job.plan.cwd, self._environment, stdin)
        self._admit([assignment.id])
        await self.child.exited.wait()

    def output(self, data: bytes) -> None:
        self._keep(data)
        self.note("stdout", self._decode(data))

    def check(self) -> None:
        if self.child.status:
            raise Failure(f"It {self.child.fate}.", self.child.complaint)
