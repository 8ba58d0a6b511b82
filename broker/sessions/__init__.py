"""Who exists, who is present, and whom a name means.

May import: comms.protocol, comms.system, broker.store, broker.server.
"""
