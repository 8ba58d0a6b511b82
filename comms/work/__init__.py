"""All that runs Git or a project's own commands. It blocks, and knows nothing of the broker.

    survey, card            what a card pins of the person's checkout, and how it says so
    steps                   performs the steps that comms/protocol/work_records.py lists, with
      preparing, attempts, checks, landing, target and removal
    diffs                   a change as a patch

Below those, `git` runs Git, `shell` runs the project's commands, and `site` is one worktree.

May import: comms.protocol, comms.system, comms.system.fence.
"""
