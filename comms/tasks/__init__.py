"""The task board, as clients and agents use it."""
