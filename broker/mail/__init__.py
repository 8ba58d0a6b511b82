"""Messages: the one way in, waiting mail and its claims, and asks.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent.
"""
