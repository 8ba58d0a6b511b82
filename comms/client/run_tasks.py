"""`python -m comms.client.run_tasks HOME`: the runner's entry. See `task_runner`."""

from comms.client.task_runner import main

if __name__ == "__main__":
    main()
