"""Looking: the status, peers, views, search and the log. Also pruning, which needs the index.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail.
"""
