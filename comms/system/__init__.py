"""What comms knows of this machine: the home, its config, and who a process is.

May import: comms.protocol.
"""
