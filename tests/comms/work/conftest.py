import pytest

from support.work import Project


@pytest.fixture
def project(box):
    return Project(box.root)
