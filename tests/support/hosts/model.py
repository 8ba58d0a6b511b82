"""A scripted model: an HTTP server on loopback that records what a host sends it."""

import contextlib
import json
import threading
import time
import traceback
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.hosts.script import Call, Fail, Hold, Say, Shell, Tool
from support.sandbox import PATIENCE


class Model:
    """Answers each main-loop request with the next queued action, else with `script(request)`.

    An action is a Say, Call, Shell, Hold or Fail, a list of Calls and Shells to make at once, or a
    function from the request to any of these. None means Say("ok").
    """

    def __init__(self, api, describe_host=str, shell=None):
        self.script = lambda request: None
        self.requests = []
        self.side_requests = []  # titles and the like, which no script sees
        self.errors = []  # raised by scripts, in the server's threads
        self.api = api
        self._shell = shell or api.shell
        self._describe_host = describe_host
        self._queue = deque()
        self._holds = []
        self._changed = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def queue(self, *actions):
        self._queue.extend(actions)

    @property
    def latest(self):
        return self.requests[-1]

    def count(self, text, role=None):
        """How often `text` appears in the latest request, which holds the whole conversation."""
        return self.latest.count(text, role)

    def saw(self, text):
        """Whether `text` was anywhere in any request body, side requests included."""
        needle = json.dumps(text)[1:-1]
        return any(needle in json.dumps(seen.body) for seen in self.requests + self.side_requests)

    def wait(self, match, *, role=None, since=0, timeout=PATIENCE):
        """Return the first of `requests[since:]` that holds a text or satisfies a predicate."""
        matches = match if callable(match) else lambda request: request.count(match, role)

        def first():
            return next(filter(matches, self.requests[since:]), None)

        with self._changed:
            self._changed.wait_for(lambda: self.errors or first(), timeout)
        self.check()
        if request := first():
            return request
        raise AssertionError(
            f"none of {len(self.requests[since:])} requests matched {match!r} in {timeout} s\n"
            f"--- latest\n{self.latest if self.requests else None}\n{self._describe_host()}"
        )

    def check(self):
        assert not self.errors, "the scripted model failed:\n" + "\n".join(self.errors)

    def close(self):
        for hold in self._holds:
            hold.release()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, path, body):
        """Return the status, headers and text that answer a POST."""
        if not path.partition("?")[0].endswith(self.api.PATH):
            return self._failure(Fail(404, f"no scripted model at {path}"))
        try:
            return self._answer(json.loads(body))
        except Exception:
            with self._changed:
                self.errors.append(traceback.format_exc())
                self._changed.notify_all()
            return self._failure(Fail())

    def _answer(self, body):
        request = self.api.parse(body)
        if side_answer := self.api.side_answer(request):
            self.side_requests.append(request)
            return _stream(self.api.say(side_answer))
        # The action is chosen before a waiter wakes, so what it queues is for the next request.
        with self._changed:
            action = self._queue.popleft() if self._queue else self.script
            self.requests.append(request)
            self._changed.notify_all()
        match self._settle(action, request):
            case Fail() as failure:
                return self._failure(failure)
            case Say(text, "unended"):
                return _stream(self.api.say(text, "broken"))
            case Say(text, end):
                return _stream(self.api.say(text, end), broken=end == "broken")
            case calls:
                calls = calls if isinstance(calls, list) else [calls]
                made = [self._resolve(call, request) for call in calls]
                return _stream(self.api.call(made, getattr(calls[0], "after", "")))

    def _failure(self, failure):
        headers, body = self.api.error(failure)
        if failure.resets_in:
            headers["Retry-After"] = failure.resets_in
        return failure.status, {"Content-Type": "application/json", **headers}, json.dumps(body)

    def _settle(self, action, request):
        while callable(action) or isinstance(action, Hold):
            if isinstance(action, Hold):
                self._holds.append(action)
                action.reached.set()
                action.released.wait()
                action = action.then
            else:
                action = action(request)
        return action or Say("ok")

    def unoffered(self, shell):
        """A Shell that is sent although the host does not offer its shell tool."""
        call = self._shell(shell.command)
        return Tool(call.name, "", {}), call.arguments

    def _resolve(self, call, request):
        if isinstance(call, tuple):
            return call
        if isinstance(call, Shell):
            call = self._shell(call.command)
        assert isinstance(call, Call), f"{call!r} is not an action"
        assert call.name in request.tools, f"{call.name} is not among {list(request.tools)}"
        return request.tools[call.name], call.arguments


def _stream(events, broken=False):
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    text = "".join(frames)
    headers = {"Content-Type": "text/event-stream"}
    if broken:  # more is promised than is sent
        headers["Content-Length"] = len(text.encode()) + 1000
    return 200, headers, text


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["Content-Length"])
        # A host hangs up when it is interrupted or killed.
        with contextlib.suppress(ConnectionError):
            if len(body := self.rfile.read(length)) < length:
                return
            status, headers, text = self.server.model.answer(self.path, body)
            self.send_response(status)
            for name, value in {"Content-Length": len(text.encode()), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())
            if "Content-Length" in headers:
                time.sleep(0.5)  # or else a host may drop the text along with the connection

    def do_GET(self):
        self.send_error(404)

    def log_message(self, *args):
        pass
