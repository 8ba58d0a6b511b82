"""A worker's dialogue in the Agent Client Protocol, which several hosts speak on their stdio.

The driver asks for a conversation, new or saved, with comms' tools in it, and then sends one prompt
for each turn. ACP has no way to join a running turn, so what is said meanwhile waits for its end.

A host's own driver adds the arguments that hold it to a profile, and turns the user's rules that
want a person into denials. Whatever the host still asks permission for is granted if the profile
allows that kind of act.
"""

import itertools
import os
from collections.abc import Callable
from typing import ClassVar

from comms import __version__
from comms.hosts.dialect import dig
from comms.hosts.headless import Driver, Event, Failure, text_of
from comms.hosts.project_files import project_files

_NO_SUCH_METHOD = -32601
_NOT_LOGGED_IN = -32000


class AcpDriver(Driver):
    # The project's instruction files, for a host that does not read them while it is held.
    unread_instructions: tuple[str, ...] = ()
    capabilities: ClassVar[Event] = {}  # what the driver tells the host that it understands
    fetch: ClassVar[str] = ""  # its tool that reads a URL

    def configure(self) -> list[str]:
        """Returns the host's further arguments. It may set `environment` and `_servers`."""
        raise NotImplementedError

    def open(self) -> list[str]:
        self._ids = itertools.count(1)
        self._asked: dict[int, Callable[[Event], None]] = {}
        self._servers: list[Event] = []  # MCP servers for the conversation, as ACP describes them
        self._session = ""
        self._waiting: list[str] = []  # texts for the next turn
        self._unechoed = ""  # the prompt, until the host shows a sign of having taken it
        self._words: list[str] = []  # of the message that the model is writing
        self._calls: dict[str, Event] = {}  # those that have not returned, by their IDs
        hello = {
            "protocolVersion": 1,
            "clientCapabilities": self.capabilities,
            "clientInfo": {"name": "comms", "version": __version__},
        }
        self._request("initialize", hello, self._initialized)
        return self.configure()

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
                self._decide(number, params)
            case {"method": method, "id": number}:
                error = {"code": _NO_SUCH_METHOD, "message": f"A worker has no {method}."}
                self._send(id=number, error=error)
            case {"error": error}:
                raise self._failure_of(error)
            case {"id": number, "result": result}:
                self._asked.pop(number)(result or {})

    def _failure_of(self, error: Event) -> Failure:
        self._end_message()
        details = dig(error, "data", "details") or ""
        said = f"{error.get('message')}: {details}".removesuffix(": ")
        code = error.get("code", 0)
        if code == _NOT_LOGGED_IN and not self.ready:
            code = 401
        return self._failure(said, code if code > 0 else None)  # some give the HTTP status

    def _initialized(self, result: Event) -> None:
        params = {"cwd": self.plan.cwd, "mcpServers": self._servers}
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
        self._unechoed = "\n\n".join(self._waiting)
        self._waiting = []
        self.busy = True
        self.garbled = False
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
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": number}:
                self._echo()
                self._track(number, update)

    def _wrote(self, piece: str) -> None:
        if piece:
            self._words.append(piece)
            self._went_on()

    @property
    def so_far(self) -> str:
        return "".join(self._words).strip() or self.last_words

    def _end_message(self) -> None:
        self._answered("".join(self._words))
        self._words = []

    def _track(self, number: str, update: Event) -> None:
        """A call's facts come in any number of updates. It is noted once it runs, or has ended."""
        call = self._learn(number, update)
        if call.get("status", "pending") != "pending" or call.get("rawInput"):
            self._note_call(call)
        if call.get("status") in ("completed", "failed"):
            del self._calls[number]
            parts = [part.get("content") or {} for part in update.get("content") or ()]
            self._returned(text_of(parts), failed=call["status"] == "failed")

    def _learn(self, number: str, update: Event) -> Event:
        call = self._calls.setdefault(number, {})
        call |= {key: value for key, value in update.items() if value}
        return call

    def _note_call(self, call: Event) -> None:
        if call.get("noted"):
            return
        call["noted"] = True
        self._end_message()
        if call.get("kind") == "execute" and (command := _command(call)):
            self._called(self.shell, None, command)
        else:
            name = dig(call, "_meta", "toolName") or call.get("kind", "tool")
            self._called(name, call.get("rawInput") or call.get("title"))

    def _ended(self, result: Event) -> None:
        self._echo()
        self._end_message()
        reason = result.get("stopReason")
        if reason in ("max_tokens", "refusal"):
            raise self._cut_off(filtered=reason == "refusal")
        if reason != "end_turn":
            raise self._failure(f"Stop reason: {reason}")
        self.busy = False
        if self._waiting:
            self._prompt()

    def _decide(self, number: object, params: Event) -> None:
        asked = params["toolCall"]
        call = self._calls.get(asked.get("toolCallId"), {})
        # The call that is known says what the act is, where the request says only "a path".
        facts = asked | call
        facts["locations"] = [{"path": path} for path in (*_paths(asked), *_paths(call))]
        allowed = self._allows(facts, asked)
        if not allowed:
            self._echo()
            self._end_message()
            self.answer = ""
            call["noted"] = True
            self._refuse(_command(facts) if facts.get("kind") == "execute" else _named(facts))
        outcome = {"outcome": "cancelled"}
        for option in params["options"]:
            if option["kind"] == ("allow_once" if allowed else "reject_once"):
                outcome = {"outcome": "selected", "optionId": option["optionId"]}
                break
        self._send(id=number, result={"outcome": outcome})

    def _allows(self, call: Event, asked: Event) -> bool:
        """`asked` is the request's own account of the call."""
        tools = set(self.plan.tools or ())
        match call.get("kind"):
            case "read" | "search":
                return not tools.isdisjoint(self.reading)
            case "execute":
                return self.shell in tools
            case "fetch":
                return self.fetch in tools
            case "edit" | "delete" | "move":
                paths = _paths(call)
                return bool(paths) and all(map(self._may_edit, paths))
        return False

    def _request(self, method: str, params: Event, then: Callable[[Event], None]) -> None:
        number = next(self._ids)
        self._asked[number] = then
        self._send(id=number, method=method, params=params)

    def _send(self, **frame: object) -> None:
        self.outgoing.append({"jsonrpc": "2.0", **frame})


def _command(call: Event) -> str:
    return str(dig(call, "rawInput", "command") or call.get("title", ""))


def _paths(call: Event) -> list[str]:
    places = [*(call.get("locations") or ()), *(call.get("content") or ())]
    return list(dict.fromkeys(place["path"] for place in places if "path" in place))


def _named(call: Event) -> str:
    return f"{call.get('kind', 'use')} {', '.join(_paths(call)) or call.get('title', '')}"
