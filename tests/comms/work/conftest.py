import json

import pytest

from support.hosts import processes
from support.person import WRITER, Person
from support.work import Project, write


@pytest.fixture
def project(box):
    return Project(box.root)


@pytest.fixture
def person(box, project):
    table = f"command = {json.dumps(WRITER)}\nwrite = true\n"
    profiles = {"writer": 'spawn = ["writer"]', "loose": "confine = false"}
    config = "".join(f"[profiles.{name}]\n{table}{more}\n" for name, more in profiles.items())
    write(box.home, **{"config.toml": config})
    yield Person(box)
    processes.kill_working_in(box.root)
