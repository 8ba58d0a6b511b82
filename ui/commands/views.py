"""How a person sees tasks, workers and reservations. A pipe gets what a program can read."""

from __future__ import annotations

from comms.commands.front import Views
from comms.commands.spawning import unconfirmed
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations.connection import Watch
from comms.protocol.operations.workers import GetWorker
from comms.protocol.worker_records import Plan, Worker
from comms.system.home import CONFIG

from ..render import cards, reservation_lines, task_cards, todo_lines, worker_lines
from ..render.text import folder
from .person import Person

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from comms.protocol.operations.reservations import ReservationList
    from comms.protocol.reservation_records import Reservation
    from comms.protocol.task_records import Need, Task
    from comms.protocol.todo_records import Item
    from comms.workers.transcript import Note

    from ..render.text import Line

_EDITS = 20


class Drawn(Views):
    def __init__(self, front: Person) -> None:
        self._front = front

    async def todo(self, items: Sequence[Item]) -> None:
        front = self._front
        front.reminds = False
        await front.show(
            {"items": [item.public() for item in items]},
            lambda width: todo_lines.listing(items, width, front.words),
        )

    # Tasks

    async def task(self, task: Task, markdown: bool = False) -> None:
        if markdown:
            return await self._markdown(task)
        await self._front.show(task, lambda width: task_cards.card(task, width, self._front.words))

    async def _markdown(self, task: Task) -> None:
        from ..render.task_markdown import document

        text = document(task)
        await self._front.show(task, lambda width: [[("", line)] for line in text.splitlines()])

    async def tasks(self, tasks: Sequence[Task], nothing: Hint) -> None:
        def draw(width: int) -> list[Line]:
            return task_cards.lines(tasks, width) or cards.note(self._front.words(nothing), width)

        await self._front.show({"tasks": tasks}, draw)

    async def totals(self, counts: Mapping[str, int]) -> None:
        if not self._front.json:
            await self._front.aside(lambda width: cards.note(task_cards.totals(counts), width))

    async def needs(self, needs: Sequence[Need]) -> None:
        def draw(width: int) -> list[Line]:
            lines = task_cards.needs(needs, width, self._front.words)
            return lines or cards.note("No task here is unfinished.", width)

        await self._front.show({"needs": needs}, draw)

    async def diff(self, task_id: str, patch: bytes) -> None:
        if self._front.raw:
            return self._front.write(patch)
        from ..render import code

        text = patch.decode(errors="replace")
        await self._front.show(
            {"id": task_id, "diff": text},
            lambda width: list(code.diff(text, width)) if text else [],
        )

    # Workers

    async def profiles(self, found: Mapping[str, Plan | CommsError]) -> None:
        front = self._front
        listed = [
            {"name": name, **(plan.dump() if isinstance(plan, Plan) else {"error": plan})}
            for name, plan in found.items()
        ]
        await front.show({"profiles": listed}, lambda width: worker_lines.profiles(found, width))
        if found or front.json:
            return
        config = folder(front.calls.home / CONFIG)
        cause = "No profiles yet. Each agent host on PATH brings three."
        await front.hint(f"{cause} Add your own to {config}, such as:")
        example = "  [profiles.count]", '  command = ["wc", "-w"]'
        await front.aside(lambda width: [[("key", line)] for line in example])

    async def workers(self, workers: Sequence[Worker]) -> None:
        front = self._front

        def draw(width: int) -> list[Line]:
            lines = [line for _, line in worker_lines.tree(workers, width)[: front.rows]]
            return lines or worker_lines.nobody(width, front.prefix)

        await front.show({"workers": workers}, draw)
        if front.rows and len(workers) > front.rows:
            await front.hint(
                Hint("{} more are in {}.", f"{len(workers) - front.rows:,}", Do("hub"))
            )

    async def worker(self, worker: Worker) -> None:
        def draw(width: int) -> list[Line]:
            return worker_lines.details(worker, width) + worker_lines.result(worker, width)

        await self._front.show(worker, draw)

    async def started(self, workers: Sequence[Worker], batch: bool) -> None:
        front = self._front
        if front.raw:
            front.write("".join(f"{worker.id}\n" for worker in workers).encode())
        else:
            await front.show(
                {"workers": workers} if batch else workers[0],
                lambda width: [line for _, line in worker_lines.tree(workers, width)],
            )
        if front.json:
            return
        for worker in workers:
            if worker.worktree:
                await front.hint(f"{worker.name} works on {worker_lines.worktree(worker)}")
        said = "Results come as mail. To watch: {}"
        if front.prefix == "comms":  # where nothing shows mail as it comes
            said = f"Results come as mail: {Do('inbox')}. To watch: {{}}"
        await front.hint(Hint(said, Do("hub")))

    async def questions(self, asking: Sequence[Worker], value: Worker | Sequence[Worker]) -> None:
        def draw(width: int) -> list[Line]:
            asked = [worker.question for worker in asking if worker.question]
            how = f"{self._front.prefix} reply {{}} TEXT"
            return [line for each in asked for line in cards.message(each, width, how)]

        await self._front.show(value if isinstance(value, Worker) else {"workers": value}, draw)
        waited = asking[0]  # for which the wait was, though another may be the one that asks
        again = Do("task wait", waited.task) if waited.task else Do("workers", waited.id, wait=True)
        await self._front.hint(
            Hint("The work goes on. Answer that, and then wait again: {}", again)
        )

    async def ended(self, workers: Sequence[Worker], batch: bool) -> None:
        if self._front.json:
            value = {"workers": workers} if batch else workers[0]
            return await self._front.show(value, lambda width: [])
        for worker in workers:
            await self._result(worker, alone=not batch)

    async def _result(self, worker: Worker, alone: bool) -> None:
        def draw(width: int) -> list[Line]:
            return worker_lines.headline(worker, width) + worker_lines.result(worker, width)

        front = self._front
        if not (alone and front.raw):
            await front.show(worker, draw)
        elif worker.result is None:
            await front.aside(draw)
        elif worker.result_file:
            with open(worker.result_file, "rb") as file:
                while chunk := file.read(1 << 20):
                    front.write(chunk)
        if not worker.reply or worker.outcome == "completed":  # or else the reply says it
            await front.hint(worker.detail)
        if worker.withheld:
            await front.hint(f"Its result is withheld ({worker.withheld}).", warn=True)
        await front.hint(unconfirmed(worker), warn=True)

    async def stopped(self, worker: Worker) -> None:
        await self._front.show(worker, lambda width: worker_lines.headline(worker, width))

    async def transcript(self, worker: Worker, follow: bool) -> None:
        from comms.workers.transcript import Reader

        front = self._front
        reader = Reader(worker.transcript or "")
        revision = None
        while not worker.withheld:
            for batch in reader.batches() if front.json else reader.whole_lines():
                await self._notes(batch)
            if not follow:
                return
            revision = (await front.request(Watch(all=True, after=revision))).revision
            again = GetWorker(worker=worker.id, human=front.human, piped=front.piped)
            worker = await front.request(again)
        cause = f"The transcript of {worker.id} is withheld ({worker.withheld})."
        raise CommsError("HUMAN_REQUIRED", cause)

    async def _notes(self, notes: list[Note]) -> None:
        from ..render import transcripts

        if self._front.json:
            for note in notes:
                await self._front.show(note, lambda width: [])
        elif self._front.raw:
            self._front.write(transcripts.plain(notes).encode())
        else:
            await self._front.show(notes, lambda width: transcripts.lines(notes, width, True))

    # Reservations

    async def reservations(self, listed: ReservationList) -> None:
        cwd = self._front.calls.cwd
        none = Hint("Nothing is reserved. To reserve: {}", Do("reserve", "PATH...", why="TEXT"))

        def draw(width: int) -> list[Line]:
            lines = reservation_lines.reservations(listed.reservations, width, cwd)
            lines = lines or cards.note(self._front.words(none), width)
            if listed.edits:
                lines += [[], *reservation_lines.edits(listed.edits[:_EDITS], width, cwd)]
            return lines

        await self._front.show(listed, draw)

    async def overlaps(self, overlaps: Sequence[Reservation]) -> None:
        cwd = self._front.calls.cwd
        await self._front.aside(lambda width: reservation_lines.reservations(overlaps, width, cwd))
