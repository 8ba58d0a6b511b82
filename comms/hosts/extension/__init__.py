"""The adapter for hosts whose extension starts a Python child and speaks JSON lines to it.

May import: comms.protocol, comms.system, comms.client, comms.agent.
"""
