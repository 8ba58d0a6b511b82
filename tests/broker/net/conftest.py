import pytest

from support.machines import fleet


@pytest.fixture
async def machine(box):
    """`machine("box")` is another home. The sandbox keeps this process's environment empty."""
    async with fleet() as make:
        yield make
