"""A worker's dialogue in the Agent Client Protocol, which several hosts speak on their stdio.

The driver asks for a conversation, new or saved, with comms' tools in it, and then sends one prompt
for each turn. ACP has no way to join a running turn, so what is said meanwhile waits for its end.

A host's own driver adds the arguments that hold it to a profile. They allow what the profile
allows, so whatever the host still asks permission for lies beyond it, and is refused.
"""

import itertools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, ClassVar

from comms import __version__
from comms.hosts import setting
from comms.hosts.headless import Driver, Event, Failure, text_of
from comms.protocol.errors import CommsError
from comms.protocol.worker_records import Plan

SERVER = "comms"  # the name of comms among the host's MCP servers
_NO_SUCH_METHOD = -32601


class AcpDriver(Driver):
    # The project's instruction files, for a host that does not read them while it is held.
    unread_instructions: ClassVar[tuple[str, ...]] = ()

    def __init__(self, plan: Plan, context: str | None, note: Callable[[str, str], None]) -> None:
        super().__init__(plan, context, note)
        self._ids = itertools.count(1)
        self._asked: dict[int, Callable[[Event], None]] = {}
        self._session = ""
        self._waiting: list[str] = []  # texts for the next turn
        self._unechoed = ""  # the prompt, until the host shows a sign of having taken it
        self._words: list[str] = []  # of the message that the model is writing

    def configure(self, folder: str) -> list[str]:
        """Returns the host's further arguments, and may set `environment`."""
        raise NotImplementedError

    def open(self, folder: str) -> list[str]:
        client = {"name": "comms", "version": __version__}
        hello = {"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client}
        self._request("initialize", hello, self._initialized)
        return self.configure(folder)

    def say(self, text: str) -> None:
        self._waiting.append(text)
        if not self.busy:
            self._prompt()

    def hear(self, event: Event) -> None:
        match event:
            case {"method": "session/update", "params": {"update": update}}:
                if self.busy:  # or else it replays a saved conversation
                    self._updated(update)
            case {"method": "session/request_permission", "id": number, "params": params}:
                self._refuse(number, params["options"])
            case {"method": method, "id": number}:
                error = {"code": _NO_SUCH_METHOD, "message": f"A worker has no {method}."}
                self._send(id=number, error=error)
            case {"error": error}:
                said = " ".join(str(error[key]) for key in ("message", "data") if error.get(key))
                what = "'s turn ended in an error" if self.busy else " could not start"
                raise Failure(f"{self.title}{what}.", said)
            case {"id": number, "result": result}:
                self._asked.pop(number)(result or {})

    def _initialized(self, result: Event) -> None:
        params = {"cwd": self.plan.cwd, "mcpServers": []}
        if self.context:
            self._request("session/load", {**params, "sessionId": self.context}, self._opened)
        else:
            self._request("session/new", params, self._opened)

    def _opened(self, result: Event) -> None:
        self._session = self.context or result["sessionId"]
        for option in result.get("configOptions") or ():
            if option.get("category") == "model":
                self._check_model(*self.model_names(option["currentValue"]))
        self.ready = True

    def model_names(self, reported: str) -> list[str]:
        """What a profile may call the model that the host reports."""
        return [reported]

    def _prompt(self) -> None:
        self._unechoed, self._waiting = "\n\n".join(self._waiting), []
        self.busy = True
        texts = [self._unechoed] if self.context else [self._unechoed, *self._instructions()]
        prompt = [{"type": "text", "text": text} for text in texts]
        self._request("session/prompt", {"sessionId": self._session, "prompt": prompt}, self._ended)

    def _instructions(self) -> list[str]:
        texts = []
        for path in filter(os.path.isfile, project_files(self.plan, *self.unread_instructions)):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                texts.append(f"\n\nThe project's instructions, from {path}:\n{file.read()}")
        return texts

    def _echo(self) -> None:
        if self._unechoed:
            self._echoed(self._unechoed, self._session)
            self._unechoed = ""

    def _updated(self, update: Event) -> None:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": content}:
                self._echo()
                self._wrote(text_of([content]))
            case {"sessionUpdate": "tool_call"}:
                self._echo()
                self._end_message()
                self._called(update.get("title") or "tool", update.get("rawInput"))
            case {"sessionUpdate": "tool_call_update", "status": "completed" | "failed"}:
                parts = [part.get("content") or {} for part in update.get("content") or ()]
                self._returned(text_of(parts))

    def _wrote(self, piece: str) -> None:
        self._words.append(piece)

    def _end_message(self) -> None:
        self._answered("".join(self._words))
        self._words = []

    def _ended(self, result: Event) -> None:
        self._echo()
        self._end_message()
        usage = result.get("usage") or {}
        self._count(input_tokens=usage.get("inputTokens"), output_tokens=usage.get("outputTokens"))
        if (reason := result.get("stopReason")) != "end_turn":
            raise Failure(f"{self.title}'s turn ended in an error.", f"Stop reason: {reason}")
        self.busy = False
        if self._waiting:
            self._prompt()

    def _refuse(self, number: object, options: list[Event]) -> None:
        outcome = {"outcome": "cancelled"}
        for option in options:
            if option["kind"] == "reject_once":
                outcome = {"outcome": "selected", "optionId": option["optionId"]}
        self._send(id=number, result={"outcome": outcome})

    def _request(self, method: str, params: Event, then: Callable[[Event], None]) -> None:
        number = next(self._ids)
        self._asked[number] = then
        self._send(id=number, method=method, params=params)

    def _send(self, **frame: object) -> None:
        self.outgoing.append({"jsonrpc": "2.0", **frame})


def project_files(plan: Plan, *names: str) -> list[str]:
    """Those of these files that exist, from the top of the tree down to the worker's folder."""
    folders = [plan.cwd]
    while folders[0] not in (plan.tree, "/"):
        folders.insert(0, os.path.dirname(folders[0]))
    paths = [os.path.join(folder, name) for folder in folders for name in names]
    return [path for path in paths if os.path.exists(path)]


def settings_in(paths: Iterable[str | Path]) -> list[Any]:
    """What these files say. A worker must not run without the rules in one that cannot be read."""
    try:
        return [setting.load(Path(path)) for path in paths]
    except CommsError as error:
        raise Failure("Its host's settings cannot be read.", error.message) from None
