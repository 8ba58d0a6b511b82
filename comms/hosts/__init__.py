"""The agent hosts: a folder that describes each, and the adapters that they share.

May import: comms.protocol, comms.system.
"""
