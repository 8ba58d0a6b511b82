"""Looking: the status, peers, views and search. Also pruning, which needs the same index.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail.
"""
