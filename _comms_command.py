"""What the `comms` command imports first, under a name that no project is likely to have.

An installer's launcher searches PYTHONPATH before its own packages, so it could find a project's
`comms` there. This picks the one beside it. The command itself is `comms.ui.cli:main`.
"""

import os
import sys

sys.path.insert(0, os.path.dirname(__file__))
import comms  # noqa: F401

del sys.path[0]

# Only an installation has ui/ inside the package, so a type checker may not find it.
from comms.ui.cli import main as main  # type: ignore[import-not-found, unused-ignore] # noqa: E402
