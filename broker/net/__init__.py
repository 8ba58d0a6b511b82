"""Other machines: what is owed to each, what each has sent, and the links that carry it.

Only `handlers` is loaded in a home that has no network. docs/guides/network.md has the design.

May import: comms, broker.store, broker.server, broker.sessions, broker.consent, broker.mail.
"""
