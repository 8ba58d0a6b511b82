"""The client's side of the protocol, without I/O. The blocking and asyncio clients wrap it.

Every call is safe to repeat. So after a lost connection a client just says hello again and
repeats its open calls: sends settle under their IDs, and asks and takes go on waiting. The hello
also names the messages that the client has in hand, so that nobody is offered them again.

A broker keeps only so many calls of one connection waiting. Beyond that, the calls that may wait
queue here, and go out in order as earlier ones end.
"""

from __future__ import annotations

import os
import time

from comms.protocol import limits, message_ids, wire
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do, Hint
from comms.protocol.operations import Operation
from comms.protocol.operations.connection import Abandon, Ping
from comms.protocol.operations.mail import Ask, Release, Send
from comms.protocol.records import AskResult, Card, Draft, Message, Receipt, SendResult, Welcome
from comms.system import uncertain
from comms.system.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from comms.protocol.fields import Approval
    from comms.protocol.operations.sessions import Hello

QUIET_SECONDS = 7.0  # this much silence earns a ping, and as much again means a silent broker
OUTAGE_SECONDS = 10.0  # how long a call waits for a lost broker to come back
_PASSING = ("BROKER_", "STORE_", "START_")  # causes that may pass while a client reconnects
# Programs start these by the thousand. Sends queue with the asks, to keep their order.
_QUEUED = frozenset(("send", "ask", "wait_idle", "worker_wait"))
_WINDOW = limits.OPEN_CALLS - 100  # the rest is left for takes, watches and cards


class Call:
    def __init__(self, n: int, op: str, args: dict[str, Any]) -> None:
        self.n, self.op, self.args = n, op, args
        self.done = False
        self.value: dict[str, Any] = {}
        self.error: CommsError | None = None
        self.card: Card | None = None  # the approval that it waits for
        self.receipt: Receipt | None = None  # an ask's latest progress
        self.sent = False  # on the present connection
        self.in_doubt = False  # on a connection that was lost

    @property
    def patient(self) -> bool:
        """Whether it outlasts any outage, as a call that waits without end does."""
        return self.op == "watch" or (self.op == "take" and self.args.get("wait", 0) is None)

    @property
    def unsettled(self) -> bool:
        """Whether it has a message that an earlier broker may have stored."""
        return self.in_doubt and self.op in ("send", "ask")

    @property
    def claimed(self) -> list[str]:
        """The messages that its answer has put in this client's hands."""
        if self.op == "take":
            return [message["id"] for message in self.value.get("messages", ())]
        # A worker's record shows its result to anyone, and says whether this call claimed it.
        if self.value and (self.op in ("ask", "ask_wait") or self.value.get("claimed") is True):
            return [self.value["reply"]["id"]] if self.value.get("reply") else []
        return []

    def frame(self) -> bytes:
        try:
            frame = wire.pack({"n": self.n, "op": self.op, **self.args})
        except UnicodeEncodeError:
            raise limits.not_utf8("An argument") from None
        except (AttributeError, TypeError, ValueError, OverflowError):
            cause = "An argument is neither plain data nor a number that fits in 64 bits."
            raise CommsError("BAD_INPUT", cause) from None
        if len(frame) > limits.FRAME_BYTES:  # the broker would hang up on all the other calls too
            cause = f"The request is over the limit of {limits.FRAME_BYTES >> 20} MiB."
            raise CommsError("TOO_LARGE", cause)
        return frame

    def result(self) -> dict[str, Any]:
        if self.error:
            raise self.error
        return self.value

    def ask_result(self, alone: bool) -> AskResult:
        """An ask's outcome. Bad input is raised if it is `alone`, and spares the others if not."""
        to = self.args.get("to") or self.args["respond_to"]
        if not self.error:
            reply = Message.load(self.value["reply"])
            return AskResult(
                to=to,
                request_id=self.args["id"],
                outcome="replied",
                reply=reply,
                state="admitted",
                failed=reply.failed,
            )
        if alone and not self.error.outcome:
            raise self.error
        return AskResult(
            to=to,
            request_id=self.args["id"],
            outcome=self.error.outcome or "unavailable",
            state=self.error.details.get("state", self.receipt and self.receipt.state),
            error=self.error,
            reason=self.error.details.get("reason"),
        )

    def send_result(self, to: str) -> SendResult:
        """The outcome of one of several sends. A failure spares the others."""
        if self.error:
            return SendResult(to=to, outcome=self.error.outcome or "unavailable", error=self.error)
        receipt = Receipt.load(self.value)
        outcome = "stored" if receipt.state in ("offered", "admitted") else receipt.state
        return SendResult(to=to, outcome=outcome, receipt=receipt)


class Calls:
    def __init__(self, home: Home, hello: Hello | dict[str, Any]) -> None:
        self.home = home
        self.open: dict[int, Call] = {}
        self.welcome: Welcome | None = None
        self.fatal: CommsError | None = None
        self.outgoing = bytearray()
        self.finished: list[Call] = []  # for the I/O shell to drain; progress lands here too
        # For it to drain too: workers that this client's mail has revived, as a scope and runs.
        # Their supervisors start here, so that they get this process's PATH and keys.
        self.to_launch: list[tuple[str, list[str]]] = []
        self._hello = {
            "protocol": wire.PROTOCOL,
            "revision": wire.REVISION,
            "client": os.urandom(8).hex(),
            "launches": True,
            **(hello.dump() if isinstance(hello, Operation) else hello),
        }
        self.cwd: str = self._hello.get("cwd", "")
        self._claims: set[str] = set()
        self._queue: dict[int, Call] = {}  # those of `open` that wait for room, oldest first
        self._room = _WINDOW
        self._count = 0
        self._serial = int.from_bytes(os.urandom(4))
        self._decoder: wire.Decoder | None = None  # there is one while connected
        self._pinged = False
        self._down_since: float | None = None
        self._delay = 0.0

    def surroundings(self) -> dict[str, Any]:
        """What its hello says of the process, for a second connection to say the same."""
        names = ("pid", "namespace", "cwd", "scope", "marked", "host")
        return {name: self._hello[name] for name in names if name in self._hello}

    # Making requests

    def new_id(self) -> str:
        """A message ID. These sort by time."""
        self._serial = (self._serial + 1) & 0xFFFFFFFF
        return message_ids.new(self._serial)

    def draft(self, draft: Draft, **options: Any) -> dict[str, Any]:
        """The arguments of a send or ask, checked, under the draft's ID or a new one."""
        limits.check_draft(draft)
        args = {name: value for name, value in vars(draft).items() if value}
        if draft.refs:
            args["refs"] = list(draft.refs)
        return {"id": self.new_id(), **args, **options}

    def sending(self, draft: Draft, approval: Approval) -> Send:
        return Send(**self.draft(draft), approval=approval)

    def asking(self, draft: Draft, approval: Approval, timeout: float, progress: bool) -> Ask:
        return Ask(**self.draft(draft), approval=approval, timeout=timeout, progress=progress)

    def start(self, operation: Operation[Any]) -> Call:
        return self.begin(operation.op, operation.dump())

    def begin(self, op: str, args: dict[str, Any]) -> Call:
        """As `start`, for an operation given by its name on the wire."""
        if self.fatal:
            raise self.fatal
        self._count += 1
        call = Call(self._count, op, args)
        frame = call.frame()
        self.open[call.n] = call
        if self._decoder:
            self._dispatch(call, frame)
        return call

    def abandon(self, call: Call, unseen: bool = True) -> None:
        """Stop waiting for a call. Mail that it claimed meanwhile goes back to the queue."""
        # By ID, since a broker that started after the answer does not know the call's number.
        if claimed := [each for each in call.claimed if each in self._claims]:
            self._claims.difference_update(claimed)
            if self._decoder:
                self.start(Release(ids=claimed, unseen=unseen))
        elif call.n in self.open:
            if call.sent:
                self.start(Abandon(call=call.n, unseen=unseen))
            self._forget(call)

    # What the I/O shell reports

    def connected(self) -> None:
        self._decoder = wire.Decoder(256 << 20)
        self._pinged = False
        # Repeating a release that was committed would count an earlier, real offer as unseen.
        released = (call.args["ids"] for call in self.open.values() if call.op == "release")
        resumed = {
            "claims": list(self._claims.difference(*released)),
            "unsettled": [call.args["id"] for call in self.open.values() if call.unsettled],
        }
        self.outgoing = bytearray(Call(0, "hello", self._hello | resumed).frame())
        for call in self.open.values():
            self._dispatch(call, call.frame())

    def feed(self, data: bytes) -> None:
        """Take bytes from the broker. If this raises, close the connection and call `lost`."""
        assert self._decoder
        self._pinged = False
        for frame in self._decoder.feed(data):
            if not frame.get("n"):
                self._greeted(frame)
            elif call := self.open.get(frame["n"]):
                self._answered(call, frame)

    def quiet(self) -> None:
        """Nothing came for QUIET_SECONDS. If this raises, close the connection and call `lost`."""
        if self._pinged:
            self._down_since = time.monotonic() - OUTAGE_SECONDS
            cause = f"The broker has not answered for {2 * QUIET_SECONDS:g} seconds."
            raise CommsError("BROKER_UNREACHABLE", cause, "If it is suspended, let it continue.")
        self._pinged = True
        self.start(Ping())

    def lost(self, cause: CommsError | None = None) -> float:
        """A connection ended or could not be made. Returns the seconds to wait before the next."""
        self._disconnect()
        if self.welcome and not os.path.isdir(self.home.path):
            cause = CommsError("HOME_UNUSABLE", f"The comms home {self.home.path} was deleted.")
        if cause and cause.code == "BROKER_OUTDATED":
            cause = None
        self._down_since = self._down_since or time.monotonic()
        expired = time.monotonic() - self._down_since >= OUTAGE_SECONDS
        begun = self.welcome or any(call.in_doubt for call in self.open.values())
        hopeless = cause and not (begun and cause.code.startswith(_PASSING))
        cause = cause or CommsError("BROKER_UNREACHABLE", "The broker keeps closing connections.")
        if hopeless or (expired and not self.welcome):
            self.close(cause)
        elif expired:
            self._fail([call for call in self.open.values() if not call.patient], cause)
        delay, self._delay = self._delay, min(2.0, self._delay * 2 or 0.02)
        return delay

    def close(self, cause: CommsError) -> None:
        """Fail every open call, and each later one."""
        self.fatal = cause
        self._queue.clear()
        self._fail(list(self.open.values()), cause)

    # Going out

    def _dispatch(self, call: Call, frame: bytes) -> None:
        if call.op in _QUEUED:
            if not self._room:
                self._queue[call.n] = call
                return
            self._room -= 1
        self.outgoing += frame
        call.sent = True

    def _forget(self, call: Call) -> None:
        """Close the call, and give its room to the oldest that waits for some."""
        del self.open[call.n]
        if not call.sent:
            self._queue.pop(call.n, None)
        elif call.op in _QUEUED:
            self._room += 1
            if self._queue:
                oldest = self._queue.pop(next(iter(self._queue)))
                self._dispatch(oldest, oldest.frame())

    def _disconnect(self) -> None:
        self._decoder = None
        self.outgoing.clear()
        self._queue.clear()
        self._room = _WINDOW
        for call in self.open.values():
            call.in_doubt |= call.sent
            call.sent, call.card = False, None

    # Coming in

    def _greeted(self, frame: dict[str, Any]) -> None:
        if "error" in frame:
            if self._down_since or not self.welcome:  # a refused hello: nothing behind it ran
                for call in self.open.values():
                    call.sent = False
            raise CommsError.load(frame["error"])
        if frame.get("ok", {}).get("protocol") != wire.PROTOCOL:
            cause = f"What answers in {self.home.path} does not speak protocol {wire.PROTOCOL}."
            raise CommsError("PROTOCOL", cause, "End that process, or use another COMMS_HOME.")
        self.welcome = Welcome.load(frame["ok"])
        self._down_since, self._delay = None, 0.0
        self._hello.pop("name", None)  # a reconnection must not undo a rename
        if session := self.welcome.status.session:
            self._hello["session"] = session.id

    def _answered(self, call: Call, frame: dict[str, Any]) -> None:
        if progress := frame.get("progress"):
            return self._progressed(call, progress)
        if "error" in frame:
            call.error = CommsError.load(frame["error"])
            if call.patient and call.error.code == "STORE_FAILED":
                call.error, self._delay = None, 2.0  # or brokers would be started back to back
                return  # the broker is leaving, and the next one gets this call again
            if call.in_doubt and call.error.code.startswith(("STORE_", "INTERNAL")):
                return self._fail([call], call.error)  # an earlier broker may have stored it
        else:
            call.value = frame["ok"]
            self._claims.update(call.claimed)
        if call.op == "send":
            self._claims.discard(call.value.get("reply_to", ""))  # a reply admits its request
        elif call.op in ("admit", "release"):
            self._claims.difference_update(call.args["ids"])
        self._finish(call)

    def _progressed(self, call: Call, progress: dict[str, Any]) -> None:
        if "launch" in progress:
            return self.to_launch.append((progress["scope"], progress["launch"]))
        # A repeat of the call must mean the same peer, and wait for the same event.
        if "peer" in progress:
            call.args["pinned"] = progress["peer"]
        if "since" in progress:
            call.args["since"] = progress["since"]
        call.card = Card.load(progress["card"]) if "card" in progress else None
        if "receipt" in progress:
            call.receipt = Receipt.load(progress["receipt"])
        self.finished.append(call)

    def _fail(self, calls: list[Call], cause: CommsError) -> None:
        for call in calls:
            call.error = cause
            if call.unsettled:
                message_id = call.args["id"]
                uncertain.note(self.home, message_id, self._hello.get("session", ""))
                call.error = CommsError(
                    "OUTCOME_UNKNOWN",
                    f"{cause.message} What became of {message_id} is unknown.",
                    Hint("Before you send it again, run {}.", Do("inspect", request=message_id)),
                    id=message_id,
                )
            self._finish(call)

    def _finish(self, call: Call) -> None:
        call.done, call.card = True, None
        self._forget(call)
        self.finished.append(call)
