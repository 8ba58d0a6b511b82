"""Claude Code.

May import: comms.protocol, comms.system, comms.hosts, comms.hosts.hooks.
"""
