"""The protocol's operations, by subject. Importing a module registers its operations."""

from . import control, inspect, mail, sessions, tasks, workers
from .door import dispatch

__all__ = ["control", "dispatch", "inspect", "mail", "sessions", "tasks", "workers"]
