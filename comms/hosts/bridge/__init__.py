"""For hosts whose plugins are JavaScript: bridge.mjs makes a plugin the client of `comms mcp`.

Such a host has an MCP client of its own. But that one ends long calls, does not say which session
is calling, or cannot wake the model, and a plugin can do all three. So the plugin offers the tools
itself and reports the host's events, while the MCP server takes every decision, as for any host.

May import: comms.protocol, comms.system, comms.hosts.
"""
