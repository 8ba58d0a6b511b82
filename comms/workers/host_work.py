"""One generation of a host worker: a conversation, from its assignment to its last answer."""

import asyncio
import json
import subprocess
from collections.abc import Callable

from comms.agent import wording
from comms.hosts.headless import Failure
from comms.hosts.registry import HOSTS
from comms.protocol.records import Message
from comms.protocol.worker_records import folder_of
from comms.workers.work import Work

_LEAVING_SECONDS = 5.0  # for a host to save its conversation and exit


class HostWork(Work):
    """Mail joins the conversation as it comes. The last answer is the result."""

    async def run(self) -> None:
        plan = self.job.plan
        self._host = HOSTS[plan.host or ""](plan, self.job.context, self.note)
        self._unheard: dict[str, list[str]] = {}  # messages on their way in, by a word in the text
        self._partial = bytearray()
        self._moved = asyncio.Event()
        self._finished = False
        assignment, others = await self._take_assignment()
        if self.generation > 1 and not self.job.context:
            self.note("comms", "No earlier conversation was saved, so this is a new one.")
        argv = [*plan.argv, *self._host.open(folder_of(self.home, self.session.id))]
        await self.child.start(argv, plan.cwd, self._environment, subprocess.PIPE)
        talking = asyncio.create_task(self._converse(assignment, others))
        exiting = asyncio.create_task(self.child.exited.wait())
        try:
            await asyncio.wait([talking, exiting], return_when=asyncio.FIRST_COMPLETED)
            if talking.done():
                talking.result()
                self.child.stdin.close()
                await asyncio.wait([exiting], timeout=_LEAVING_SECONDS)
        finally:
            talking.cancel()
            exiting.cancel()

    def output(self, data: bytes) -> None:
        self._partial += data
        if b"\n" not in data:
            return
        *lines, self._partial = self._partial.split(b"\n")
        try:
            for line in lines:
                self._hear(line)
        finally:
            host = self._host
            self.context, self.usage, self.tool = host.context, host.usage, host.tool
            self._acknowledge()
            self._flush()
            self._moved.set()

    def check(self) -> None:
        if not self._finished:
            detail = f"{self._host.title} {self.child.fate} before it had finished."
            raise Failure(detail, self.child.complaint)

    def _hear(self, line: bytearray) -> None:
        try:
            event = json.loads(line)
        except ValueError:
            return self.note("stderr", line.decode(errors="replace") + "\n")
        try:
            self._host.hear(event)
        except (KeyError, TypeError, AttributeError) as error:
            detail = f"{self._host.title} sent an event that this comms does not understand."
            raise Failure(detail, f"{error!r} in {line[:500].decode(errors='replace')}") from None

    async def _converse(self, assignment: Message, others: list[Message]) -> None:
        self._flush()
        await self._until(lambda: self._host.ready)
        self._say(self._briefing(assignment), [assignment])
        feeding = asyncio.create_task(self._feed(others))
        try:
            while not self._finished:
                await self._until(self._idle)
                await self.ask("worker_children")  # their results are mail, and start a new turn
                waiting = (await self.ask("status"))["session"]["ready"]
                self._finished = self._idle() and not waiting
        finally:
            feeding.cancel()
            await asyncio.gather(feeding, return_exceptions=True)
        answer = self._host.answer
        if self.job.schema:
            from comms.plans.schemas import unfenced

            answer = unfenced(answer)
        self._keep(answer.encode(errors="replace"))

    async def _feed(self, mail: list[Message]) -> None:
        while True:
            for message in mail:
                self.note("mail", f"From {message.sender.name}: {message.text}")
            if mail:
                self._say(wording.batch(mail), mail)
            mail = await self.session.take(30, wait=None)

    def _briefing(self, assignment: Message) -> str:
        """It starts with our own words, so that no assignment is taken for a slash command."""
        parent = assignment.sender.id
        lines = [
            f"[{assignment.respond_to}] You are a worker, with no person to ask. This assignment is"
            f" from your parent, the peer {parent}. Your final message is sent to it as the result."
        ]
        if spawn := self.job.plan.spawn:
            lines.append(f"You may spawn these worker profiles: {', '.join(spawn)}.")
        if self.job.schema:
            lines.append(f"That message must be only JSON that fits: {self.job.schema}")
        return "\n".join([*lines, "", assignment.text])

    def _say(self, text: str, mail: list[Message]) -> None:
        self._unheard[f"[{mail[0].respond_to}]"] = [message.id for message in mail]
        self._host.say(text)
        self._flush()

    def _acknowledge(self) -> None:
        """Mail is admitted when the host shows it in the conversation, not when it is handed on."""
        echoed, self._host.echoes = "\n".join(self._host.echoes), []
        for word in [word for word in self._unheard if word in echoed]:
            self._admit(self._unheard.pop(word))

    def _flush(self) -> None:
        frames, self._host.outgoing = self._host.outgoing, []
        if frames and not self.child.exited.is_set() and not self.child.stdin.is_closing():
            self.child.stdin.write("".join(json.dumps(frame) + "\n" for frame in frames).encode())

    def _idle(self) -> bool:
        return not (self._host.busy or self._unheard)

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._moved.clear()
            await self._moved.wait()
