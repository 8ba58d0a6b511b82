"""`comms.connect_sync()`: a session for scripts and notebooks, whose calls block.

The asyncio session runs on a thread of its own, so it stays connected between calls, and works
where the caller's thread already runs an event loop, as a notebook's does. Each method hands its
namesake to that thread and waits. A card comes back the other way: `approve` runs in the thread
that made the call, where `input()` works and Ctrl-C arrives.
"""

import asyncio
import atexit
import concurrent.futures
import contextlib
import contextvars
import functools
import inspect
import os
import queue
import threading
from collections.abc import Callable, Coroutine, Iterator
from types import TracebackType
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from comms.client.session import Session, connect
from comms.protocol.errors import CommsError
from comms.protocol.records import Card, Message, Status

P = ParamSpec("P")
T = TypeVar("T")
ApproveSync = Callable[[Card], bool]
_Question = tuple[Card, concurrent.futures.Future[bool]]

# Where the call that a task works for takes its cards. None on it says that the call has ended.
_CALLER = contextvars.ContextVar[queue.SimpleQueue[_Question | None]]("caller")


def connect_sync(
    name: str | None = None,
    *,
    session_id: str | None = None,
    approve: ApproveSync | None = None,
    home: str | os.PathLike[str] | None = None,
    receiver: bool = True,
    agent: bool = False,
) -> "SyncSession":
    """As `connect`, with a plain function for `approve`. Use it in `with`, or `close()` it."""
    if inspect.iscoroutinefunction(approve):
        cause = "connect_sync takes a plain function for `approve`, not an async one."
        raise CommsError("BAD_INPUT", cause)
    connecting = connect(
        name,
        session_id=session_id,
        approve=_ask_the_caller if approve else None,
        home=home,
        receiver=receiver,
        agent=agent,
    )
    return SyncSession(connecting, approve)


async def _ask_the_caller(card: Card) -> bool:
    answer = concurrent.futures.Future[bool]()
    _CALLER.get().put((card, answer))
    return await asyncio.wrap_future(answer)


class _LoopThread:
    def __init__(self, approve: ApproveSync | None) -> None:
        self._approve, self._pid = approve, os.getpid()
        self._started = threading.Event()
        # A daemon, or a script that never closes its session could not exit.
        self._thread = threading.Thread(target=self._main, name="comms", daemon=True)
        self._thread.start()
        self._started.wait()

    @property
    def running(self) -> bool:
        return self._pid == os.getpid() and self._thread.is_alive()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Run it over there, and show its cards here. Ctrl-C cancels it."""
        if not self.running:
            work.close()
            cause = "The session is closed, or belongs to the parent of this forked process."
            raise CommsError("INTERRUPTED", cause, "Connect again.")
        questions = queue.SimpleQueue[_Question | None]()
        context = contextvars.copy_context()
        context.run(_CALLER.set, questions)
        started: list[asyncio.Task[T]] = []

        def start() -> None:
            started.append(self._loop.create_task(work))
            started[0].add_done_callback(lambda _: questions.put(None))

        def cancel() -> None:
            if started:
                started[0].cancel()
            else:
                work.close()

        # Ctrl-C inside run_coroutine_threadsafe would leave the work running, with no handle on it.
        try:
            self._loop.call_soon_threadsafe(start, context=context)
            while question := questions.get():
                self._show(*question)
            return started[0].result()
        except asyncio.CancelledError:
            raise CommsError("INTERRUPTED", "The session is closed.", "Connect again.") from None
        finally:
            if not (started and started[0].done()):
                with contextlib.suppress(RuntimeError):  # the loop has closed, and ended the work
                    self._loop.call_soon_threadsafe(cancel)

    def stop(self) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _show(self, card: Card, answer: concurrent.futures.Future[bool]) -> None:
        assert self._approve
        if answer.cancelled():
            return
        yes = self._approve(card)
        # A blocking callback cannot be withdrawn, so the card may be void by now.
        with contextlib.suppress(concurrent.futures.InvalidStateError):
            answer.set_result(yes)

    def _main(self) -> None:
        async def until_stopped() -> None:
            self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
            self._started.set()
            await self._stopping.wait()

        asyncio.run(until_stopped())


def _blocking(
    method: Callable[Concatenate[Session, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["SyncSession", P], T]:
    @functools.wraps(method)
    def call(self: "SyncSession", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._thread.run(method(self._session, *args, **kwargs))

    return call


class _Steps(Iterator[T], Generic[T]):
    """A stream, one blocking step at a time."""

    def __init__(self, thread: _LoopThread, step: Callable[[], Coroutine[Any, Any, T]]) -> None:
        self._thread = thread
        self._step = step

    def __next__(self) -> T:
        try:
            return self._thread.run(self._step())
        except StopAsyncIteration:
            raise StopIteration from None


class _Part:
    """`workers` or `tasks`, with each of its coroutines made to block."""

    def __init__(self, thread: _LoopThread, part: object) -> None:
        self._thread, self._part = thread, part

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._part, name)
        if not inspect.iscoroutinefunction(found):
            return found
        return functools.wraps(found)(lambda *args, **more: self._thread.run(found(*args, **more)))


class SyncSession:
    """The calls of `Session`, without `await`. Several threads may use one at once."""

    def __init__(
        self,
        connecting: contextlib.AbstractAsyncContextManager[Session],
        approve: ApproveSync | None,
    ) -> None:
        self._thread, self._connecting = _LoopThread(approve), connecting
        try:
            self._session = self._thread.run(connecting.__aenter__())
        except BaseException:
            self._thread.stop()
            raise
        atexit.register(self._close_at_exit)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._close(cleanly=error is None)

    def close(self) -> None:
        """Leave, admitting the message in hand."""
        self._close(cleanly=True)

    def _close_at_exit(self) -> None:
        """The script may be ending by an error, so the message in hand comes again."""
        self._close(cleanly=False)

    def _close(self, cleanly: bool) -> None:
        if not self._thread.running:
            return
        atexit.unregister(self._close_at_exit)
        if cleanly:
            leaving = self._connecting.__aexit__(None, None, None)
        else:
            error = CommsError("INTERRUPTED", "The session ended by an error.")
            leaving = self._connecting.__aexit__(CommsError, error, None)
        try:
            self._thread.run(leaving)
        finally:
            self._thread.stop()

    @property
    def id(self) -> str:
        return self._session.id

    @property
    def name(self) -> str:
        return self._session.name

    @property
    def workers(self) -> Any:
        return _Part(self._thread, self._session.workers)

    @property
    def tasks(self) -> Any:
        return _Part(self._thread, self._session.tasks)

    def messages(self, timeout: float | None = None) -> Iterator[Message]:
        """As `Session.messages`. With a `timeout`, it ends after that many seconds with no mail."""
        mail = self._session.messages()
        if timeout is not None:  # what is left of a deadline may be less than nothing
            timeout = min(max(timeout, 0), 1e9)
        return _Steps(self._thread, lambda: mail.next_within(timeout))

    def watch(self, *, everything: bool = False) -> Iterator[Status]:
        return _Steps(self._thread, self._session.watch(everything=everything).__anext__)

    def pulse(self, busy: bool, tool: str | None = None) -> None:
        self._session.pulse(busy, tool)

    def __getattr__(self, name: str) -> Any:
        """The rarer calls, which are not spelt out below for type checkers."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(_Part(self._thread, self._session), name)

    peers = _blocking(Session.peers)
    rename = _blocking(Session.rename)
    send = _blocking(Session.send)
    send_many = _blocking(Session.send_many)
    send_all = _blocking(Session.send_all)
    reply = _blocking(Session.reply)
    post = _blocking(Session.post)
    ask = _blocking(Session.ask)
    ask_many = _blocking(Session.ask_many)
    cancel = _blocking(Session.cancel)
    wait_idle = _blocking(Session.wait_idle)
    take = _blocking(Session.take)
    admit = _blocking(Session.admit)
    release = _blocking(Session.release)
    status = _blocking(Session.status)
    inspect = _blocking(Session.inspect)
    requests = _blocking(Session.requests)
    decide = _blocking(Session.decide)
    pair = _blocking(Session.pair)
    grant = _blocking(Session.grant)
    end_grant = _blocking(Session.end_grant)
    revoke = _blocking(Session.revoke)
    pause = _blocking(Session.pause)
    resume = _blocking(Session.resume)
