"""What needs a person: one query for the whole home, and the `notify` command that announces it.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail, broker.workers.
"""
