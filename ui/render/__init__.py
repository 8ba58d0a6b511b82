"""Records as styled lines. Pure: no terminal and no broker.

May import: comms.
"""
