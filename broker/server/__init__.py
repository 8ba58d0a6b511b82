"""Connections, their calls, and the cycle that commits before it answers. It knows no subject.

May import: comms.protocol, comms.system, broker.store.
"""
