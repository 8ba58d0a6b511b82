"""The agent tools and the words that a model reads, defined once for every host.

May import: comms.protocol, comms.system, comms.plans, comms.client, comms.commands.
"""
