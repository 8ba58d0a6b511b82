"""The task board: tasks, who may change them, and taking their work from a card to a commit.

`parts.py` shows how its modules fit together.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail, broker.inspect, broker.workers, comms.work, comms.workers.
"""
