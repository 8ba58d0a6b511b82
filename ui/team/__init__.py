"""The screens of workers and of the task board."""
