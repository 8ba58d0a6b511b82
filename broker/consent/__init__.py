"""What a person decides: contacts, grants, requests, Pause, and who may see what of a peer.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions.
"""
