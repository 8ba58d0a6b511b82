"""From a profile to a plan: all that one worker may do. Broker and clients both need this.

May import: comms.protocol, comms.system, comms.hosts.
"""
