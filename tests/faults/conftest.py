import pytest

from .rig import Rig


@pytest.fixture
def box():
    with Rig().entered() as rig:
        yield rig
        assert rig.never_fired() == set()
