"""Messages: the one way in, waiting mail and its claims, asks, and the turns of their readers.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent.
"""
