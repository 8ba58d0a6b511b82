"""A Python that runs a test's code as it starts, in every process, the broker included.

comms starts its own processes with the interpreter that runs it, and ignores PYTHONPATH there.
So this is a small virtual environment, which sees the packages of the tests' own.
"""

import os
import sys
import sysconfig
from pathlib import Path


def python_with(folder, startup="", source=None):
    """Make one in `folder`, and give its interpreter. `source` holds another copy of comms."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    packages.mkdir(parents=True)
    base = os.path.realpath(sys.executable)
    (folder / "pyvenv.cfg").write_text(f"home = {os.path.dirname(base)}\n")
    (packages / "injected.py").write_text(startup)
    (packages / "injected.pth").write_text(
        f"{source or ''}\n"
        f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})\n"
        "import injected\n"
    )
    (folder / "bin").mkdir()
    python = folder / "bin/python"
    python.symlink_to(base)
    command = python.with_name("comms")
    command.write_text(f"#!{python}\nfrom comms.ui.cli import main\nraise SystemExit(main())\n")
    command.chmod(0o755)
    return python
