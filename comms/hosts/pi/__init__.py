"""Pi.

May import: comms.protocol, comms.system, comms.hosts.
"""
