"""`python -m comms.ui` is the `comms` command, for hosts that know only our interpreter."""

import sys

from .cli import main

sys.exit(main())
