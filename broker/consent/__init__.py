"""Consent.

May import: comms.
"""
