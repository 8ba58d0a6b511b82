"""One generation of a host worker: a conversation, from its assignment to its last answer.

The conversation is over when the host is idle, the worker's children have ended and no mail waits
for it. Before that, a turn that left a loose end is followed by a nudge, and an answer that does
not fit the schema goes back for correction.
"""

import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from comms.agent import wording
from comms.hosts.headless import Driver, Failure, Places
from comms.hosts.registry import drivers
from comms.plans import skills
from comms.protocol.operations.connection import GetStatus
from comms.protocol.operations.workers import WaitForChildren
from comms.protocol.records import Message
from comms.protocol.reminders import NOT_THE_USER
from comms.protocol.worker_records import Usage, file_of, folder_of, secrets_of
from comms.system.config import ConfigFile
from comms.workers import briefing, change, feed, results
from comms.workers.work import Work

CORRECTIONS = 2
NUDGES = 3  # in a row, after turns that left a loose end
_COMMAND_SECONDS = 120.0  # for a command that runs on after a nudge, before the next one
LINE_BYTES = 32 << 20  # one event of the host
_WARNING_SHARE, _WARNING_SECONDS = 0.2, 300.0  # the warning comes when the lesser is left
_LEAVING_SECONDS = 5.0  # for a host to save its conversation and exit


class HostWork(Work):
    """Mail joins the conversation as it comes. The last answer is the result."""

    _host: Driver
    _finished = False

    async def run(self) -> None:
        plan = self.job.plan
        self._unheard: dict[str, list[str]] = {}  # messages on their way in, by their mark
        self._line = bytearray()
        self._moved = asyncio.Event()
        assignment, others = await self._take_assignment()
        kit = await self._equip()
        self._host = kit.host
        self.child.on_complaint = self._hear_complaint
        try:
            await self._start([*plan.argv, *self._host.open()], subprocess.PIPE, self._host)
            await self._attend(kit, assignment, others)
        finally:
            shutil.rmtree(self._host.places.secrets, ignore_errors=True)

    async def _attend(self, kit: briefing.Kit, assignment: Message, others: list[Message]) -> None:
        """Until the conversation is over, or the host has exited."""
        talking = asyncio.create_task(self._converse(kit, assignment, others))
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

    async def _equip(self) -> briefing.Kit:
        plan = self.job.plan
        found = skills.read(plan)
        own = folder_of(self.home, self.session.id)
        secrets = secrets_of(self.home, self.session.id)
        places = Places(own, self._scratch(), secrets, [folder for folder, _ in found])
        driver = await asyncio.to_thread(drivers()[plan.host or ""].installed, plan)
        host = driver(plan, places, self.job.context, self.note)
        return briefing.Kit(
            host=host,
            skills=found,
            change=await asyncio.to_thread(change.for_reviewer, self.job, host),
            team_tools=ConfigFile(self.home).lenient().team_tools,
        )

    def _missed_assignments(self) -> list[str]:
        """Those of earlier generations that the conversation may lack.

        A host may drop a prompt that its model never answered, as at a usage limit.
        """
        texts: list[str] = []
        for generation in reversed(range(1, self.generation)):
            if self._host.context and not os.path.exists(self._file(generation, "unanswered")):
                break
            with contextlib.suppress(FileNotFoundError):  # it was stopped before it started
                path = Path(self._file(generation, "assignment"))
                texts.insert(0, path.read_text(encoding="utf-8"))
        return texts

    def _file(self, generation: int, what: str) -> str:
        return file_of(self.home, self.session.id, generation, what)

    def keep_partial(self) -> None:
        if self.child.started and not self._finished:
            self._keep(self._host.so_far.encode(errors="replace"))
        if not (self._finished or self.usage or (self.child.started and self._host.so_far)):
            with contextlib.suppress(OSError):
                Path(self._file(self.generation, "unanswered")).touch(0o600)

    def output(self, data: bytes) -> None:
        self._line += data
        if len(self._line) > LINE_BYTES:
            self._line.clear()
            raise Failure(f"{self._host.title} wrote a line of over {LINE_BYTES >> 20} MiB.")
        if b"\n" not in data:
            return
        *lines, self._line = self._line.split(b"\n")
        with self._hearing():
            for line in lines:
                self._hear(line)

    def _hear_feed(self, data: bytes) -> None:
        with self.child.failing(), self._hearing():
            self._hear(data)

    def _lose_feed(self) -> None:
        """It closes when the host exits too, and then the exit says more."""
        failure = Failure(f"{self._host.title} stopped sending its events.")
        asyncio.get_running_loop().call_later(_LEAVING_SECONDS, self._fail_if_running, failure)

    def _fail_if_running(self, failure: Failure) -> None:
        if not (self._finished or self.child.exited.is_set()):
            with self.child.failing():
                raise failure

    def _hear_complaint(self, text: str) -> None:
        with self._hearing():
            self._host.hear_complaint(text)

    @contextlib.contextmanager
    def _hearing(self) -> Iterator[None]:
        """Afterwards, act on whatever the driver has learnt, even if that was a failure."""
        try:
            yield
        finally:
            host = self._host
            usage = host.usage and Usage(**vars(host.usage))
            if (usage, host.trouble) != (self.usage, self.trouble):
                self.note("say", "")  # no entry, but a report of progress
            self.context = host.context
            self.usage = usage
            self.trouble = host.trouble
            self.tool = host.tool
            self._acknowledge()
            self._flush()
            self._moved.set()

    def check(self) -> None:
        if not self._finished:
            detail = f"{self._host.title} {self.child.fate} before it had finished."
            raise Failure(detail, self.child.complaint)

    def _hear(self, line: bytes | bytearray) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return self.note("stderr", line.decode(errors="replace") + "\n")
        try:
            self._host.hear(event)
        except (KeyError, TypeError, AttributeError) as error:
            detail = f"{self._host.title} sent an event that this comms does not understand."
            raise Failure(detail, f"{error!r} in {line[:500].decode(errors='replace')}") from None

    async def _converse(
        self, kit: briefing.Kit, assignment: Message, others: list[Message]
    ) -> None:
        self._flush()
        await self._until(lambda: self._host.ready)
        if self._host.feed:
            await feed.follow(self._host.feed, self._hear_feed, self._lose_feed)
        if self.generation > 1 and not self._host.context:
            self.note("comms", "No earlier conversation was saved, so this is a new one.")
        first = briefing.assignment(self.job, assignment, kit, self._missed_assignments())
        self._say(first, [assignment])
        helpers = [asyncio.create_task(self._pass_mail(others)), asyncio.create_task(self._warn())]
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
            await self._tie_up()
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

    async def _tie_up(self) -> None:
        """Until the host has settled with no loose end."""
        nudges = 0
        while True:
            await self._settle()
            if not (loose := briefing.loose_end(self._host)):
                return
            if nudges == NUDGES:
                raise Failure(loose.detail, loose.what)
            if nudges:
                with contextlib.suppress(TimeoutError):
                    ended = self._until(lambda: not self._host.running)
                    await asyncio.wait_for(ended, _COMMAND_SECONDS)
            nudges += 1
            mark = _new_mark()
            self._interject(mark, f"{mark} {loose.advice}")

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

    async def _pass_mail(self, mail: list[Message]) -> None:
        while True:
            for message in mail:
                self.note("mail", f"From {message.sender.name}: {message.text}")
            if mail:
                text = wording.batch(mail)
                if any(message.sender.id != self.job.parent for message in mail):
                    text = f"{NOT_THE_USER}\n{text}"  # it reaches the model in the user's role
                self._say(text, mail)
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
