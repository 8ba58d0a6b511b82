"""One generation of a host worker: a conversation, from its assignment to its last answer.

The conversation is over when the host is idle, the worker's children have ended and no mail waits
for it. An answer that does not fit the schema goes back for correction before that.
"""

import asyncio
import json
import os
import subprocess
import time
from collections.abc import Callable

from comms.agent import wording
from comms.hosts.headless import Failure
from comms.hosts.registry import drivers
from comms.protocol.operations.connection import GetStatus
from comms.protocol.operations.workers import WaitForChildren
from comms.protocol.records import Message
from comms.protocol.worker_records import folder_of
from comms.workers import briefing, results
from comms.workers.work import Work

CORRECTIONS = 2
LINE_BYTES = 32 << 20  # one event of the host
_WARNING_SHARE, _WARNING_SECONDS = 0.2, 300.0  # the warning comes when the lesser is left
_LEAVING_SECONDS = 5.0  # for a host to save its conversation and exit


class HostWork(Work):
    """Mail joins the conversation as it comes. The last answer is the result."""

    _last_words = ""
    _finished = False

    async def run(self) -> None:
        plan = self.job.plan
        self._host = drivers()[plan.host or ""](plan, self.job.context, self.note)
        self._unheard: dict[str, list[str]] = {}  # messages on their way in, by their mark
        self._line = bytearray()
        self._moved = asyncio.Event()
        assignment, others = await self._take_assignment()
        if self.generation > 1 and not self.job.context:
            self.note("comms", "No earlier conversation was saved, so this is a new one.")
        first = briefing.assignment(self.job, assignment)
        argv = [*plan.argv, *self._host.open(folder_of(self.home, self.session.id))]
        await self._start(argv, subprocess.PIPE, self._host)
        talking = asyncio.create_task(self._converse(first, assignment, others))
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

    def keep_partial(self) -> None:
        if not self._finished:
            self._keep(self._last_words.encode(errors="replace"))

    def output(self, data: bytes) -> None:
        self._line += data
        if len(self._line) > LINE_BYTES:
            self._line.clear()
            raise Failure(f"{self._host.title} wrote a line of over {LINE_BYTES >> 20} MiB.")
        if b"\n" not in data:
            return
        *lines, self._line = self._line.split(b"\n")
        try:
            for line in lines:
                self._hear(line)
        finally:
            host = self._host
            self.context, self.usage, self.tool = host.context, host.usage, host.tool
            self.trouble = host.trouble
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
        except (ValueError, RecursionError):
            return self.note("stderr", line.decode(errors="replace") + "\n")
        try:
            self._host.hear(event)
        except (KeyError, TypeError, AttributeError) as error:
            detail = f"{self._host.title} sent an event that this comms does not understand."
            raise Failure(detail, f"{error!r} in {line[:500].decode(errors='replace')}") from None
        self._last_words = self._host.answer or self._last_words

    async def _converse(self, first: str, assignment: Message, others: list[Message]) -> None:
        self._flush()
        await self._until(lambda: self._host.ready)
        self._say(first, [assignment])
        helpers = [asyncio.create_task(self._feed(others)), asyncio.create_task(self._warn())]
        try:
            answer = await self._fitting_answer()
        finally:
            for helper in helpers:
                helper.cancel()
            await asyncio.gather(*helpers, return_exceptions=True)
        self._finished = True
        self._keep(answer)

    async def _fitting_answer(self) -> bytes:
        """The last answer, which may still not fit once the corrections are used up."""
        corrections = 0
        while True:
            await self._settle()
            if not self.job.schema:
                return self._host.answer.encode(errors="replace")
            said = self._host.answer
            answer = results.unfenced(said).encode(errors="replace")
            if corrections == CORRECTIONS:
                return answer
            fault = await results.misfit(self.job.schema, answer)
            if not self._idle() or self._host.answer != said:
                continue  # mail came in during the check
            if not fault:
                return answer
            corrections += 1
            mark = _new_mark()
            self._interject(mark, briefing.correction(mark, fault))

    async def _settle(self) -> None:
        while True:
            await self._until(self._idle)
            # Their results are mail, and start a new turn.
            await self.ask(WaitForChildren(generation=self.generation))
            state = (await self.ask(GetStatus())).session
            if self._idle() and not (state and state.waking):
                return

    async def _warn(self) -> None:
        left = min(self.job.plan.timeout * _WARNING_SHARE, _WARNING_SECONDS)
        await asyncio.sleep(self.deadline - left - time.time())
        mark = _new_mark()
        self._interject(mark, briefing.time_warning(mark, max(1, self.deadline - time.time())))

    async def _feed(self, mail: list[Message]) -> None:
        while True:
            for message in mail:
                self.note("mail", f"From {message.sender.name}: {message.text}")
            if mail:
                self._say(wording.batch(mail), mail)
            mail = await self.session.take(30, wait=None)

    def _interject(self, mark: str, text: str) -> None:
        self.note("comms", text.removeprefix(mark))
        self._unheard[mark] = []
        self._host.say(text)
        self._flush()

    def _say(self, text: str, mail: list[Message]) -> None:
        self._unheard[f"[{mail[0].respond_to}]"] = [message.id for message in mail]
        self._host.say(text)
        self._flush()

    def _acknowledge(self) -> None:
        """Mail is admitted when the host shows it in the conversation, not when it is handed on."""
        echoed, self._host.echoes = "\n".join(self._host.echoes), []
        for mark in [mark for mark in self._unheard if mark in echoed]:
            self._admit(self._unheard.pop(mark))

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


def _new_mark() -> str:
    return f"[comms {os.urandom(3).hex()}]"
