"""The records and rules of workers and of the task board."""
