"""Mail.

May import: comms.
"""
