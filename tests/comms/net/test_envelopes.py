"""What a relay, or a paired machine, can get past the parsers."""

import contextlib
import random

import msgpack
import pytest

from comms.net import contents, files, invites, keys, pieces, words
from comms.net.beats import Beats
from comms.net.contents import Beat, Body, Item, Mail, Member
from comms.net.keys import Forged, Keys, PublicKeys
from comms.net.sequence import CEILING, ORIGIN
from comms.protocol.errors import CommsError
from comms.system.home import Home

A, B, C = (Keys(bytes([n]) * 64) for n in (1, 2, 3))
ONE, TWO = (n.to_bytes(16) for n in (1, 2))
MEMBER = Member("s-1", "planner", "shell", "app", "", "online")
BODY = Body(
    b"round",
    ORIGIN,
    ORIGIN,
    ORIGIN,
    [
        Item(ONE, Mail("m-1", MEMBER, "reviewer", "Hello", "Safe to merge?", ["a.py"])),
        Item(TWO, receipts=[("m-2", "refused", "full")]),
    ],
    beat=Beat(b"t", b"e", 1, b"k", b"d", TWO, [MEMBER]),
)
INVITE = invites.Invite("tls://box:4222", bytes(16), A.id, bytes(range(16)), True)
ODD = [None, True, -1, 2**63, 1.5, "", "\0", "x" * 300, b"", bytes(16), [], [[]], {}, {"a": 1}]


def mutations(data, count):
    chance = random.Random(1)
    for _ in range(count):
        start = chance.randrange(len(data))
        end = start + chance.choice([0, 1, 1, 1, 2, 8, len(data)])
        changed = data[:start] + chance.randbytes(chance.choice([0, 1, 1, 1, 5])) + data[end:]
        if changed != data:
            yield changed


def with_each_value_replaced(value):
    yield from ODD
    places = value.items() if isinstance(value, dict) else ()
    for place, inner in enumerate(value) if isinstance(value, list) else places:
        for other in with_each_value_replaced(inner):
            changed = value.copy()
            changed[place] = other
            yield changed


def test_an_envelope_opens_only_from_its_sender_for_its_recipient_and_purpose():
    envelope = A.seal(B.public, b"Safe to merge?")
    assert B.open(A.public, envelope) == b"Safe to merge?"
    assert b"merge" not in envelope
    assert keys.claimed_sender(envelope) == A.id
    for opener, sender, purpose in ((C, A, keys.MAIL), (B, C, keys.MAIL), (B, A, b"pair")):
        with pytest.raises(Forged):
            opener.open(sender.public, envelope, purpose)


def test_a_machine_cannot_sign_anothers_ciphertext_as_its_own():
    ciphertext = A.seal(B.public, b"secret")[97:]
    heading = b"\x01" + C.id.encode() + B.id.encode()
    stolen = heading + C._signing.sign(keys.MAIL + heading + ciphertext) + ciphertext
    with pytest.raises(Forged):
        B.open(C.public, stolen)


def test_each_envelope_of_a_run_opens_by_itself_and_the_key_is_renewed():
    sender = Keys(bytes([1]) * 64)
    run = [sender.seal(B.public, b"%d" % number) for number in range(1_001)]
    for number in (1_000, 7, 0, 1_000):
        assert Keys(bytes([2]) * 64).open(A.public, run[number]) == b"%d" % number
        assert B.open(A.public, run[number]) == b"%d" % number
    assert len({envelope[97:177] for envelope in run}) == 2
    assert len({envelope[177:189] for envelope in run}) == len(run)


def test_every_altered_envelope_is_refused():
    envelope = A.seal(B.public, b"Safe to merge?")
    flipped = [envelope[:i] + bytes([b ^ 1]) + envelope[i + 1 :] for i, b in enumerate(envelope)]
    for altered in [b"", *flipped, *mutations(envelope, 500)]:
        keys.claimed_sender(altered)
        with pytest.raises(Forged):
            B.open(A.public, altered)


def test_keys_that_cannot_be_sealed_to_are_refused():
    for raw in (b"", A.public.raw[:63], A.public.raw[:32] + bytes(32)):
        with pytest.raises(ValueError):
            PublicKeys(raw)


def test_a_fuzzed_body_parses_or_raises_value_error():
    packed = contents.pack(BODY)
    assert contents.parse(packed) == BODY
    typed = map(msgpack.packb, with_each_value_replaced(msgpack.unpackb(packed)))
    refused = 0
    for fuzzed in [b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", *typed, *mutations(packed, 3000)]:
        try:
            contents.pack(contents.parse(fuzzed))
        except ValueError:
            refused += 1
    assert refused > 2000


def test_a_body_with_numbers_out_of_order_is_refused_and_a_newer_field_is_not():
    fields = msgpack.unpackb(contents.pack(BODY))
    assert contents.parse(msgpack.packb({**fields, "newer": 1})) == BODY
    for change in ({"prev": ONE}, {"base": ONE}, {"have": CEILING}):
        with pytest.raises(ValueError):
            contents.parse(msgpack.packb(fields | change))


def test_an_invite_survives_being_wrapped_quoted_and_pasted_with_its_command():
    code = INVITE.code()
    for pasted in (code, f" `{code}`.\n", f"comms net join {code[:40]}\n> {code[40:]}"):
        assert invites.parse(pasted) == INVITE
    assert len({INVITE.topic, INVITE.password, INVITE.key.hex(), INVITE.secret.hex()}) == 4


def test_a_fuzzed_invite_is_refused_with_a_next_action():
    texts = [each.decode("latin-1") for each in mutations(INVITE.code().encode(), 2000)]
    texts += [
        INVITE._replace(**{field: odd}).code()
        for field in INVITE._fields
        for odd in [*ODD, "http://box", "tls://a:b@box", "tls://box:0", "tls://" + "." * 9]
    ]
    refused = 0
    for text in ["", invites.PREFIX, "\ud800", *texts]:
        try:
            assert invites.parse(text).secret in (INVITE.secret, bytes(16))
        except CommsError as error:
            assert (error.code, bool(error.next_action)) == ("BAD_INVITE", True)
            refused += 1
    assert refused > 1500


def test_the_check_words_are_distinct_and_follow_every_part():
    assert len(set(words.WORDS)) == 256
    assert words.check_words(b"a", b"b") != words.check_words(b"a", b"c")


def test_pieces_make_their_envelope_in_any_order_and_bad_ones_are_refused():
    envelopes = [b"\x01" + bytes([n]) * 3 * pieces.PIECE_BYTES for n in (1, 2)]
    first, second = (pieces.cut("a" * 16, each) for each in envelopes)
    assembly = pieces.Assembly()
    arriving = [first[0], *reversed(second[1:]), first[0], *first[1:], second[0]]
    assert list(filter(None, map(assembly.add, arriving))) == envelopes
    for bad in (first[0][:20], first[0] + b"x", first[0][:25] + b"\xff" * 5):
        with pytest.raises(ValueError, match="piece"):
            assembly.add(bad)


def test_replayed_and_withheld_beats_do_not_prove_life():
    here, there = Beats(), Beats()
    assert there.hear(here.stamp()) == (False, True)
    first = there.stamp()
    assert here.hear(first) == (True, True)
    assert there.hear(here.stamp()).fresh
    assert here.hear(first) == (False, False)
    second, withheld = there.stamp(), there.stamp()
    assert here.hear(second) == (True, False)
    here.forget()
    assert not here.hear(withheld).fresh
    assert not Beats().hear(withheld).fresh


def test_the_key_is_private_kept_and_never_silently_replaced(tmp_path):
    home, path = Home(tmp_path), tmp_path / files.KEY
    made = keys.load(home)
    assert keys.load(home).id == files.own_id(home) == made.id
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    for damage in ("", "[]", "{}", '{"secret": "zz"}', path.read_text().replace('": "', '": "00')):
        path.write_text(damage)
        with pytest.raises(CommsError, match="is damaged"):
            keys.load(home)
        with contextlib.suppress(CommsError):
            assert files.own_id(home) != made.id
        assert path.read_text() == damage
