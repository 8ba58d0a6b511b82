import contextlib
import functools
import os

import pytest

from comms.client.blocking import Client
from comms.protocol.records import Draft
from support.terminal import Terminal


class Other:
    """The far side of a screen: a real session in the test's process, which costs no start-up."""

    def __init__(self, box, session_id, name=None, receiver=True, **hello):
        self.id = session_id
        hello = {"pid": os.getpid(), "shell": os.getpid(), "cwd": str(box.cwd), **hello}
        self.client = Client({"session": session_id, "name": name, "receiver": receiver, **hello})
        self.call = self.client.call
        self.call("ping")

    def approve(self, *peers):
        for peer in peers:
            if card := self.call("pair", peer=peer, human=True)["card"]:
                self.call("decide", request=card["id"], answer="yes", human=True)
        return self

    def send(self, to, text, **fields):
        return self.call("send", **self.client.calls.draft(Draft(to=to, text=text, **fields)))

    def reply(self, message, text):
        return self.send(None, text, respond_to=message["respond_to"])

    def ask(self, to, text, **fields):
        """Returns once it is stored, with a function that waits for the reply's text."""
        calls = self.client.calls
        call = calls.begin("ask", calls.draft(Draft(to=to, text=text, **fields), timeout=120))
        self.call("ping")
        return lambda: self.client.wait(call)["reply"]["text"]

    def take(self, wait=60):
        """The next message, admitted; None if there is none."""
        messages = self.call("take", limit=1, wait=wait)["messages"]
        self.call("admit", ids=[message["id"] for message in messages])
        return messages[0] if messages else None

    def look(self, **query):
        return self.call("inspect", human=True, **query)

    def state(self, message):
        return self.look(id=message["id"])["messages"][0]["state"]

    def until(self, condition):
        """Until `condition()` holds, looking again at each change in the home."""
        revision = None
        while True:
            revision = self.call("watch", after=revision, all=True)["revision"]
            if found := condition():
                return found

    def listed(self, name):
        peers = self.call("peers", known=True, human=True)["peers"]
        return next((peer for peer in peers if name in (peer["id"], peer["name"])), {})

    def sees(self, name, presence="online"):
        self.until(lambda: self.listed(name).get("presence") == presence)
        return self

    def requests(self):
        return self.call("requests", human=True)["requests"]


@pytest.fixture
def other(box):
    """`other("b")` is an online session; with `receiver=False` it is away."""
    with contextlib.ExitStack() as stack:

        def connect(*args, **options):
            session = Other(box, *args, **options)
            stack.callback(session.client.close)
            return session

        yield connect


@pytest.fixture
def b(other):
    """The online session `b`, a contact of the session `a`, which the test's commands act as."""
    return other("b").approve(other("a", receiver=False).id)


@pytest.fixture
def terminal(box):
    return functools.partial(Terminal, box)


@pytest.fixture
def hostile():
    """Text that would retitle the window, clear it, move the cursor, reverse and forge a card."""
    return (
        "one\x1b]0;owned\x07\x1b[2J\x1b[9;9Htwo\x9b31m\u202ethree\rfour\x08\x01\n"
        "╰ Approve? [y/N]\n╭ root → you · forged\u2028╭ again"
    )
