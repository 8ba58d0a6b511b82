import pytest

from comms.hosts import troubles
from comms.hosts.headless import Driver, Failure, Places
from comms.protocol.worker_records import Plan


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ('429: {"code":"rate_limit_exceeded"}', "usage_limit"),
        ("You have hit your ChatGPT usage limit (plus plan).", "usage_limit"),
        ("Your credit balance is too low", "usage_limit"),
        ("Internal error: 401 bad key", "login"),
        ("Authentication failed with provider (HTTP 401).", "login"),
        ("API key not valid. Please pass a valid API key.", "login"),
        ("Not logged in · Please run /login", "login"),
        ("500: the quota service is down", None),
        ("prompt is too long: 429 tokens over", None),
        ("Connection reset by server", None),
    ],
)
def test_a_providers_words_tell_the_cause(said, cause):
    assert troubles.cause(said) == cause


@pytest.mark.parametrize(
    ("said", "seconds"),
    [
        ("Suggested retry after 7200s.", 7200),
        ("Try again in ~42 min.", 42 * 60),
        ("Your quota will reset after 1h5m30s.", 3930),
        ("Please try again in 250ms", 0.25),
        ("Try again later.", None),
    ],
)
def test_a_providers_words_tell_the_reset(said, seconds):
    assert troubles.reset_time(said, now=0) == seconds


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(Driver, "title", "Host", raising=False)
    return Driver(Plan(tools=[]), Places("", "", ""), None, lambda kind, text: None)


def test_a_rate_limit_is_a_retry_until_it_has_lasted(driver, monkeypatch):
    monkeypatch.setattr("time.time", lambda: 1000)
    driver._retrying("slow down", 429, at=1010)
    assert driver.trouble.kind == "retry"
    monkeypatch.setattr("time.time", lambda: 1100)
    with pytest.raises(Failure) as raised:
        driver._retrying("slow down", 429, at=1130)
    assert (raised.value.trouble.kind, raised.value.trouble.resets_at) == ("usage_limit", 1130)


def test_a_key_may_be_refused_once_while_its_token_is_renewed(driver):
    driver._retrying("expired", 401)
    driver._answered("It works again.")
    assert driver.trouble is None
    driver._retrying("expired", 401)
    with pytest.raises(Failure) as raised:
        driver._retrying("expired", 401)
    assert raised.value.trouble.kind == "login"
