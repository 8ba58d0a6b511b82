import pytest

from comms import Receipt
from comms.protocol import wire
from support.clients import refused


@pytest.mark.upstream("split-frames")
def test_frames_split_anywhere_reassemble():
    frames = [{"n": 1, "text": "漢字"}, {"n": 2, "refs": ["a", "b"]}]
    stream = b"".join(map(wire.pack, frames))
    for cut in range(len(stream) + 1):
        decoder = wire.Decoder(100)
        assert [*decoder.feed(stream[:cut]), *decoder.feed(stream[cut:])] == frames


@pytest.mark.upstream("oversized-frame")
def test_an_oversized_frame_is_refused_long_before_its_end():
    stream, decoder, fed = wire.pack({"text": "x" * 1_000_000}), wire.Decoder(1000), 0
    with refused("TOO_LARGE", "1,000 bytes"):
        for fed in range(0, len(stream), 100):
            assert list(decoder.feed(stream[fed : fed + 100])) == []
    assert fed <= 1000


def test_fields_that_a_newer_broker_added_are_ignored():
    known = {"id": "m-1", "exchange": "x-1", "state": "stored", "presence": "online"}
    receipt = Receipt.load({**known, "new": 1, "to": {"id": "b", "name": "b", "new": 2}})
    assert (receipt.to.id, hasattr(receipt, "new")) == ("b", False)
