"""The broker's clients: one core without I/O, under a blocking and an asyncio shell.

May import: comms.protocol, comms.system, comms.plans, comms.work.
"""
