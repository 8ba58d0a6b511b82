"""The broker's rules in miniature: no store, no socket, and none of the broker's code."""

from dataclasses import dataclass


@dataclass(eq=False)
class Mail:
    id: str
    sender: str
    recipient: str
    state: str
    frame: dict  # the request that sent it
    offered: bool = False
    handle: str | None = None  # known once it has been offered


class Model:
    def __init__(self):
        self.stance = {}  # (session, peer): open or revoked
        self.paused = set()
        self.mail = []
        self.asks = []  # the requests whose senders wait
        self.endings = {}  # request ID: an error code, or the reply

    def of(self, recipient, state):
        return [m for m in self.mail if (m.recipient, m.state) == (recipient, state)]

    def may_send(self, sender, recipient):
        return self.stance.get((sender, recipient)) == "open"

    def store(self, sender, recipient, frame, request=None):
        if request and self._answering_admits(request):
            request.state = "admitted"
        self.mail.append(mail := Mail(frame["id"], sender, recipient, "stored", frame))
        self._sort()
        if request in self.asks and mail.state == "stored":
            mail.state = "offered"
            self._end(request, mail)
        return mail

    def ask(self, mail):
        self.asks.append(mail)
        if mail.state == "held":
            self._end(mail, "HELD")
        elif mail.sender in self.paused:
            self._end(mail, "INTERRUPTED")

    def take(self, session, limit):
        taken = [] if session in self.paused else self.of(session, "stored")[:limit]
        for mail in taken:
            mail.state = "offered"
        return taken

    def requeue(self, claims):
        for mail in claims:
            mail.state = "stored"
        self._sort()

    def cancel(self, mail):
        """Whether it was in time."""
        if not mail.offered:
            mail.state = "cancelled"
            self._interrupt(lambda ask: ask is mail)
        return not mail.offered

    def approve(self, session, peer):
        self.stance[session, peer] = "open"
        self.stance.setdefault((peer, session), "open")
        self._sort()

    def revoke(self, session, peer):
        self.stance[session, peer] = "revoked"
        for ask in [
            a for a in self.asks if (a.sender, a.recipient, a.state) == (peer, session, "stored")
        ]:
            self._end(ask, "HELD")
        self._interrupt(lambda ask: {ask.sender, ask.recipient} == {session, peer})
        self._sort()

    def pause(self, session):
        self.paused.add(session)
        self._interrupt(lambda ask: ask.sender == session)

    def _answering_admits(self, request):
        reachable = request.state == "stored" and request.recipient not in self.paused
        return reachable or request.state == "offered"

    def _sort(self):
        """Mail that nobody has claimed is held exactly while its recipient's side is not open."""
        for mail in self.mail:
            if mail.state in ("stored", "held"):
                mail.state = "stored" if self.may_send(mail.recipient, mail.sender) else "held"

    def _interrupt(self, which):
        for ask in [ask for ask in self.asks if which(ask)]:
            self._end(ask, "INTERRUPTED")

    def _end(self, ask, how):
        self.asks.remove(ask)
        self.endings[ask.id] = how
