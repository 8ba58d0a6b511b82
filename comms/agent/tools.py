"""The agent tools of one session, the same for every host. Hosts need only this module."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from comms.agent import wording
from comms.agent.mail_tools import ASK, INBOX, INSPECT, MESSAGE, PEERS, take_batch
from comms.agent.tool import Arguments, Tool, ToolContext, ToolResult
from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.validation import explain
from comms.system.config import ConfigFile

__all__ = [
    "ASK",
    "INBOX",
    "INSPECT",
    "MESSAGE",
    "PEERS",
    "Arguments",
    "Tool",
    "ToolResult",
    "Toolbox",
    "listed",
    "take_batch",
]


class Toolbox(ToolContext):
    """`budget` is the most bytes that the host takes in a result."""

    def __init__(self, session: Session, inbox: bool = False, budget: int = wording.BUDGET) -> None:
        config = ConfigFile(session.link.calls.home)
        super().__init__(session, budget, {tool.name: tool for tool in listed(config, inbox)})

    def definitions(self) -> list[dict[str, Any]]:
        return [tool.definition() for tool in self.tools.values()]

    async def call(self, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        """A failure is a result too, with its cause and next action in `text`."""
        try:
            if not (tool := self.tools.get(name)):
                raise CommsError("USAGE", f"There is no tool {name!r}.", "Use one that is listed.")
            try:
                parsed = tool.model.model_validate(dict(arguments))
            except ValidationError as error:
                raise CommsError("BAD_INPUT", f"{explain(error, tool.model)}.") from None
            await self.session.offer_continue()
            return await tool.run(self, parsed)
        except CommsError as error:
            return ToolResult(wording.error(error, self.word), error)


def listed(config: ConfigFile, inbox: bool) -> list[Tool]:
    """The tools that a host offers. `inbox` is for hosts that cannot be handed a message."""
    tools = [PEERS, MESSAGE, ASK, INSPECT]
    if inbox:
        tools.append(INBOX)
    if config.lenient().team_tools:
        from comms.agent import task_tool, worker_tool

        tools += [worker_tool.TOOL, task_tool.TOOL]
    return tools
