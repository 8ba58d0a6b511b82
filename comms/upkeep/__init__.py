"""Looking after a home from outside the broker: backing it up, and restoring it.

May import: comms.protocol, comms.system, comms.client, comms.net.
"""
