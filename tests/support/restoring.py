from comms.upkeep import restore


def install(home, backup):
    """Restore as the command does after a Yes. Returns what its card would have shown."""
    with restore.staged(home, backup) as staged:
        outlook = restore.foresee(home, staged)
        restore.install(home, staged, outlook)
    return outlook
