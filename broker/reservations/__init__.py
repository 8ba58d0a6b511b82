"""Sharing one tree: advisory reservations, recent edits, and the warning before a write.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.workers.
"""
