import pytest

from comms.system import config
from support.clients import refused


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path, encoding):
    (path := tmp_path / "config.toml").write_bytes(
        'inbound = "ask"\r\nloop_limit = 7\r\n'.encode(encoding)
    )
    loaded = config.load(str(path))
    assert (loaded.inbound, loaded.loop_limit) == ("ask", 7)


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (b'inbound = "never"', "`inbound` should be 'accept' or 'ask'"),
        (b"loop_limit = 0", "`loop_limit` should be greater"),
        (b"looplimit = 5", "`looplimit` is not a known key (known: inbound, loop_limit"),
        (b"inbound = ask", "not valid TOML"),
        ('inbound = "ask"'.encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(tmp_path, content, saying):
    (path := tmp_path / "config.toml").write_bytes(content)
    with refused("CONFIG_INVALID", saying) as caught:
        config.load(str(path))
    assert str(path) in caught.value.message


async def test_a_consent_setting_below_a_table_is_named_and_fails_closed(box, join):
    a, _ = await join("a"), await join("b")
    (box.home / "config.toml").write_text('[profiles.x]\ncommand = ["cat"]\ninbound = "ask"\n')
    with refused("CONFIG_INVALID", "`inbound` stands below [profiles.x]"):
        await a.send("b", "First contact")
