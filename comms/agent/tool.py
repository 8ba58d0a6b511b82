"""What an agent tool is made of: its arguments, what it works with, and its result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from comms.agent import arguments, phrasing
from comms.client.session import Session
from comms.protocol.errors import CommsError
from comms.protocol.hints import Do
from comms.protocol.records import AskResult, Message, Receipt

_SCHEMA_KEYS = ("type", "description", "enum", "items", "properties", "required")


class Arguments(BaseModel):
    """The base of every tool's arguments. A blank optional field counts as not given."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @model_validator(mode="before")
    @classmethod
    def _as_meant(cls, given: Any) -> Any:
        return arguments.as_meant(cls, given)


@dataclass
class ToolContext:
    session: Session
    budget: int  # the most bytes that the host takes in a result
    tools: dict[str, Tool]

    def word(self, do: Do) -> str:
        """A next action, as this caller can take it."""
        fields = {name: tool.model.model_fields for name, tool in self.tools.items()}
        return phrasing.as_call(do, fields)


@dataclass
class ToolResult:
    """`text` is for the model. The records are for a host that draws cards."""

    text: str
    error: CommsError | None = None
    asks: Sequence[AskResult] = ()
    messages: Sequence[Message] = ()
    receipt: Receipt | None = None  # of a send to one peer
    receipts: Sequence[Receipt] = ()  # of a send to several

    @property
    def claimed(self) -> list[str]:
        """The messages in `text`. Admit them once the model has it, or else release them."""
        replies = [result.reply for result in self.asks if result.reply]
        return [message.id for message in (*self.messages, *replies)]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    model: type[BaseModel]
    run: Callable[[ToolContext, Any], Awaitable[ToolResult]]  # gets an instance of `model`
    read_only: bool = False  # it changes nothing, so a host need not ask before it runs

    def definition(self) -> dict[str, Any]:
        schema = self.model.model_json_schema()
        lean = _lean(schema, schema.get("$defs", {}))
        lean.pop("description", None)
        return {"name": self.name, "description": self.description, "inputSchema": lean}


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Pydantic's schema without titles, defaults, `$defs`, or the `anyOf` of an optional field."""
    if options := schema.get("anyOf"):
        schema = {**options[0], **schema}
    if reference := schema.get("$ref"):
        schema = {**definitions[reference.rpartition("/")[2]], **schema}
    lean = {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
    if "items" in lean:
        lean["items"] = _lean(lean["items"], definitions)
    if fields := lean.get("properties"):
        lean["properties"] = {name: _lean(field, definitions) for name, field in fields.items()}
    return lean
