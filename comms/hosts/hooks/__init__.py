"""Command hooks, which carry a host's events to its MCP server.

May import: comms.protocol, comms.system, comms.hosts.
"""
