"""What Tab can offer for each kind of word, in a shell and behind a slash alike.

A kind's candidates come from the broker. This module only says what to ask and how to read the
answer, so the blocking and the asyncio client can both do the asking.
"""

from __future__ import annotations

import re

from comms.protocol.records import View

from ..render import lists

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from comms.protocol.operations import Operation
    from comms.protocol.operations.consent import RequestList
    from comms.protocol.operations.inspection import LogPage
    from comms.protocol.operations.sessions import PeerList
    from comms.protocol.operations.tasks import TaskList
    from comms.protocol.operations.workers import WorkerList
    from comms.protocol.records import Entry

    Query = tuple[Operation[Any], Callable[[Any], Iterable["Candidate"]]]

Candidate = tuple[str, str]  # a word, and what it stands for

# Each kind, with the metavars that mean it. A path is left to the shell, and text to the person.
_METAVARS = {
    "peer": "TO PEER P",
    "known": "NAME|ID",
    "offline": "SESSION",
    "session": "SESSION_ID",
    "handle": "HANDLE",
    "message": "MESSAGE",
    "id": "ID",
    "grant": "GRANT",
    "worker": "WORKER W",
    "profile": "PROFILE",
    "task": "TASK",
    "machine": "MACHINE",
    "path": "FILE PATH DIR R CMD",
    "text": "TEXT TITLE NOTE NAME WORDS N S TIME A,B COMMAND ACTION",
}
KINDS = {metavar: kind for kind, metavars in _METAVARS.items() for metavar in metavars.split()}
_PLAIN = r"\w[\w.@-]*"  # a word that needs no quoting in any shell


def local(kind: str) -> list[Candidate]:
    """Those that need no broker."""
    if kind != "profile":
        return []
    from comms.plans.profiles import survey
    from comms.system.config import ConfigFile
    from comms.system.home import Home

    names = survey(ConfigFile(Home()).lenient(), ".", None)
    return [(name, "profile") for name in names if re.fullmatch(_PLAIN, name)]


def queries(kind: str, human: bool) -> list[Query]:
    """Mail is always asked for as the session's own: another's handles would be of no use."""
    from comms.protocol.operations.consent import ListRequests
    from comms.protocol.operations.inspection import Inspect, ReadLog
    from comms.protocol.operations.sessions import ListPeers
    from comms.protocol.operations.tasks import ListTasks
    from comms.protocol.operations.workers import ListWorkers

    # The log has the latest of all exchanges, and the overview what has waited for longer.
    mail = ReadLog(backwards=True, brief=True), Inspect()
    by_kind: dict[str, list[Query]] = {
        "peer": [(ListPeers(human=human), _addresses)],
        "session": [(ListPeers(known=True, human=human), _sessions)],
        "known": [(ListPeers(known=True, human=human), _names_and_ids)],
        "offline": [(ListPeers(known=True, human=human), _offline)],
        "machine": [(ListPeers(known=True, human=human), _machines)],
        "handle": [(operation, _handles) for operation in mail],
        "message": [(operation, _messages) for operation in mail],
        "id": [(operation, _mail_ids) for operation in mail],
        "grant": [(ListRequests(), _grants)],
        "worker": [(ListWorkers(human=human), _workers)],
        "task": [(ListTasks(human=human, brief=True), _tasks)],
    }
    return by_kind.get(kind, [])


def _addresses(listed: PeerList) -> Iterator[Candidate]:
    for address, peer in lists.addresses(listed.peers).items():
        yield address, f"{peer.name}, {peer.presence}"


def _sessions(listed: PeerList) -> Iterator[Candidate]:
    for peer in listed.peers:
        yield peer.id, f"{peer.name}, {peer.presence}"


def _names_and_ids(listed: PeerList) -> Iterator[Candidate]:
    yield from _addresses(listed)
    yield from _sessions(listed)


def _offline(listed: PeerList) -> Iterator[Candidate]:
    offline = [peer for peer in listed.peers if peer.presence == "offline"]
    for address, peer in lists.addresses(offline).items():
        yield address, f"{peer.name}, {peer.kind}"


def _machines(listed: PeerList) -> Iterator[Candidate]:
    """A peer on another machine is named NAME@MACHINE."""
    for peer in listed.peers:
        _, at, machine = peer.name.rpartition("@")
        if at and re.fullmatch(_PLAIN, machine):
            yield machine, "machine"


def _entries(view: View | LogPage) -> Iterator[tuple[Entry, str]]:
    if isinstance(view, View):
        entries = [*view.messages, *(exchange.latest for exchange in view.exchanges)]
    else:
        entries = view.entries
    for entry in entries:
        subject = entry.message.subject if entry.message else "withheld"
        yield entry, f"{entry.sender.name}: {subject}"


def _handles(view: View | LogPage) -> Iterator[Candidate]:
    for entry, gist in _entries(view):
        if entry.message and entry.message.respond_to:
            yield entry.message.respond_to, gist


def _messages(view: View | LogPage) -> Iterator[Candidate]:
    for entry, gist in _entries(view):
        yield entry.id, gist


def _mail_ids(view: View | LogPage) -> Iterator[Candidate]:
    for entry, gist in _entries(view):
        yield entry.exchange, gist
    yield from _handles(view)
    yield from _messages(view)


def _grants(listed: RequestList) -> Iterator[Candidate]:
    for grant in listed.grants:
        yield grant.id, grant.folder or f"scope {grant.scope}"


def _workers(listed: WorkerList) -> Iterator[Candidate]:
    for worker in listed.workers:
        yield worker.id, f"{worker.name}, {worker.state}"
        if re.fullmatch(_PLAIN, worker.name):
            yield worker.name, f"{worker.id}, {worker.state}"


def _tasks(listed: TaskList) -> Iterator[Candidate]:
    for task in listed.tasks:
        yield task.id, task.title
