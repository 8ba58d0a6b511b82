"""`comms join`: live mail above a composer.

May import: comms, ui.render, ui.screens, ui.slash.
"""
