"""The broker: it owns every rule and every record."""
