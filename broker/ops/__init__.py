"""The protocol's operations, by subject. Importing a module registers its operations."""

from . import control, inspect, mail, sessions
from .door import dispatch

__all__ = ["control", "dispatch", "inspect", "mail", "sessions"]
