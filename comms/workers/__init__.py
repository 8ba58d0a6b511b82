"""The supervisor: the process that runs one worker and reports how it ended.

May import: comms.protocol, comms.system, comms.plans, comms.client, comms.agent, comms.hosts,
comms.work.
"""
