"""The task board.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail, broker.inspect, comms.plans, comms.workers, broker.workers.
"""
