"""The task board: tasks, who may change them, their attempts, and running them under one card.

`parts.py` shows how its modules fit together.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail, broker.inspect, broker.workers.
"""
