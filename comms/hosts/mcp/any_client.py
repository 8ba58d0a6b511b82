"""The description of an MCP client that comms does not know: it has the tools, and no hooks."""

from comms.hosts.description import Description

ANY_CLIENT = Description(
    name="mcp", title="Any MCP client", program="", minimum="", tested="", adapter="mcp"
)
