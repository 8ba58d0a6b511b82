"""Adapters that put comms inside an agent host."""
