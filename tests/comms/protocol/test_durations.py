import pytest

from comms.protocol import durations
from support.clients import refused


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [("90", 90), (".5", 0.5), ("90s", 90), ("5m", 300), ("1.5H", 5400), (" 1h 30m ", 5400)],
)
def test_a_duration_takes_units_and_a_bare_number_is_seconds(typed, seconds):
    assert durations.parse(typed) == seconds


@pytest.mark.parametrize("typed", ["", "m", "5ms", "5 minutes", "1h30", "-5m", "1:30"])
def test_anything_else_is_refused(typed):
    with refused("BAD_INPUT", "not a length of time"):
        durations.parse(typed)


@pytest.mark.parametrize("spelt", ["0.5s", "90s", "5m", "2m5s", "1h30m", "1d"])
def test_what_is_spelt_reads_back(spelt):
    assert durations.spell(durations.parse(spelt)) == spelt
