"""What a command's body is given: a way to the broker, and a way to whoever gave the command.

Every method that talks is a coroutine, because a console or a host has to await it. In a shell
none of them ever suspends, so a shell runs a body to its end with one `send(None)`, and needs no
asyncio until the body calls `with_session`.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping, Sequence
    from typing import TypeVar

    from comms.client.calls import Calls
    from comms.client.session import Session
    from comms.protocol.errors import CommsError
    from comms.protocol.hints import Hint
    from comms.protocol.operations import Operation
    from comms.protocol.operations.reservations import ReservationList
    from comms.protocol.records import Record
    from comms.protocol.reservation_records import Reservation
    from comms.protocol.task_records import Need, Task
    from comms.protocol.todo_records import Item
    from comms.protocol.worker_records import Plan, Worker

    T = TypeVar("T")
    R = TypeVar("R", bound=Record)


class Views:
    """The results that are more than a sentence. A front end overrides those that it shows."""

    async def task(self, task: Task, markdown: bool = False) -> None: ...
    async def tasks(self, tasks: Sequence[Task], nothing: Hint) -> None: ...
    async def totals(self, counts: Mapping[str, int]) -> None: ...
    async def needs(self, needs: Sequence[Need]) -> None: ...
    async def todo(self, items: Sequence[Item]) -> None: ...
    async def diff(self, task_id: str, patch: bytes) -> None: ...
    async def profiles(self, found: Mapping[str, Plan | CommsError]) -> None: ...
    async def workers(self, workers: Sequence[Worker]) -> None: ...
    async def worker(self, worker: Worker) -> None: ...
    async def transcript(self, worker: Worker, follow: bool) -> None: ...
    async def started(self, workers: Sequence[Worker], batch: bool) -> None: ...
    async def stopped(self, worker: Worker) -> None: ...
    async def reservations(self, listed: ReservationList) -> None: ...
    async def overlaps(self, overlaps: Sequence[Reservation]) -> None: ...

    async def questions(self, asking: Sequence[Worker], value: Worker | Sequence[Worker]) -> None:
        """A wait for `value` has ended early, because these workers each have a `question`."""

    async def ended(self, workers: Sequence[Worker], batch: bool) -> None:
        """Workers with their results, which `Front.shown` is told of next."""


class Front:
    human = False  # a person gave the command
    piped = False  # and yet a program gets the result, so it is the agent projection
    json = False  # the result is for a program: it is whole, and has no advice in it
    raw = False  # the result goes into a pipe or a file
    has_keyboard = False  # a program that it runs, such as Git to sign, may use the terminal
    width = 80
    budget = -1  # the most bytes of a diff that are worth reading, or -1 for all
    if_interrupted: Hint | str = ""  # what still goes on, should the person stop waiting

    @property
    def views(self) -> Views:
        return Views()

    @property
    def calls(self) -> Calls:
        """The connection's core, which knows the home and the folder."""
        raise NotImplementedError

    @property
    def cwd(self) -> str:
        """Where a relative path starts."""
        return self.calls.cwd

    async def request(self, operation: Operation[R]) -> R:
        """Unless it says otherwise, it asks for the projection that fits the reader."""
        raise NotImplementedError

    async def with_session(self, work: Callable[[Session], Awaitable[T]], cards: bool = False) -> T:
        """For work that needs the asyncio client. `cards` says that it may have to show one."""
        raise NotImplementedError

    def only_looks(self) -> None:
        """Before the first request: a terminal that has no session yet is not to get one."""

    def label(self, argument: str) -> str:
        """What the reader calls an argument of `Command.call`."""
        return f"`{argument}`"

    async def done(self, value: object, said: Hint | str) -> None:
        """The result of a change: `value` for `--json`, and a sentence for everyone else."""
        raise NotImplementedError

    async def hint(self, said: Hint | str, warn: bool = False) -> None:
        """A remark beside the result, such as what to do next."""
        raise NotImplementedError

    def progress(self, said: Hint | str) -> None:
        """What a long wait is for. Only a front end that stands still meanwhile shows it."""

    async def shown(self, session: Session, ids: list[str]) -> None:
        """These claimed messages were in a result, and so count as read."""
        await session.admit(ids)


class SessionFront(Front):
    """A front end that has a session already. Unless overridden, it keeps its sentences."""

    def __init__(self, session: Session, human: bool) -> None:
        self.session = session
        self.human = human
        self.said: list[Hint | str] = []

    @property
    def calls(self) -> Calls:
        return self.session.link.calls

    async def request(self, operation: Operation[R]) -> R:
        arguments = {"human": self.human, **operation.dump()}
        return operation.read(await self.session.link.call(operation.op, **arguments))

    async def with_session(self, work: Callable[[Session], Awaitable[T]], cards: bool = False) -> T:
        return await work(self.session)

    async def done(self, value: object, said: Hint | str) -> None:
        self.said.append(said)

    async def hint(self, said: Hint | str, warn: bool = False) -> None:
        self.said.append(said)
