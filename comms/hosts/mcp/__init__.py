"""The adapter for hosts that speak MCP: the tools, cards as dialogs, and wakes.

May import: comms.protocol, comms.system, comms.client, comms.agent, comms.hosts, comms.hosts.hooks.
"""
