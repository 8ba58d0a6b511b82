"""Moved to `screens/approving.py`."""

from ..screens.approving import approve, walk

__all__ = ["approve", "walk"]
