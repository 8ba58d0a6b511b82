"""Workers: who may spawn what, the queue, supervision and results.

May import: comms.protocol, comms.system, broker.store, broker.server, broker.sessions,
broker.consent, broker.mail, broker.inspect, comms.plans, comms.hosts, comms.workers,
comms.work.
"""
