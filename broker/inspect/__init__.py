"""Inspect.

May import: comms.
"""
