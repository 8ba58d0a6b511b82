"""List the packages, so that a new folder needs no line here.

pyproject.toml has everything else. Its own discovery cannot put `broker/` and `ui/` under `comms`.
"""

from setuptools import find_packages, setup

found = find_packages(include=["comms", "comms.*", "broker", "broker.*", "ui", "ui.*"])
setup(packages=[name if name.startswith("comms") else f"comms.{name}" for name in found])
