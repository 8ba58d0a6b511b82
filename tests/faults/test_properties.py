"""Whatever comes in: the frame decoder, the request validators and the terminal sanitiser."""

import contextlib
import itertools
import re
import unicodedata
from random import Random

import msgpack
import pyte
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic.json_schema import GenerateJsonSchema

from comms import CommsError
from comms.protocol import operations, wire
from comms.protocol.errors import CODES
from comms.protocol.inert import SLUG_CHARS, inert, one_line, slug
from comms.protocol.validation import schema_of
from support.clients import Wire

from .rig import Probe
from .seeded import seeded

# The decoder

scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats(allow_nan=False)
    | st.text()
    | st.binary()
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6
)
frames = st.lists(st.dictionaries(st.text(), values, max_size=3), min_size=1, max_size=4)
cuts = st.lists(st.integers(0, 300))


def decode(data, cuts, limit=1 << 20):
    """The frames that came out, and the code of the error that ended them, if any."""
    decoder, edges, found = wire.Decoder(limit), [0, *sorted(cuts), None], []
    try:
        for start, end in itertools.pairwise(edges):
            for frame in decoder.feed(data[start:end]):
                found.append(frame)
    except CommsError as error:
        return found, error.code
    return found, None


@seeded(60)
@given(frames, cuts, st.integers(1, 200))
def test_frames_come_out_whole_however_cut_up_to_the_first_over_the_limit(sent, cuts, limit):
    packed = [wire.pack(frame) for frame in sent]
    fitting = next((i for i, frame in enumerate(packed) if len(frame) > limit), None)
    expected = sent[:fitting], None if fitting is None else "TOO_LARGE"
    assert decode(b"".join(packed), cuts, limit) == expected


@seeded(200)
@given(frames, st.integers(0, 300), st.binary(min_size=1, max_size=8), cuts)
def test_damaged_bytes_give_maps_or_a_named_error_however_cut(sent, place, junk, cuts):
    data = b"".join(map(wire.pack, sent))
    place %= len(data)
    data = data[:place] + junk + data[place + 1 :]
    found, code = decode(data, cuts)
    assert code in (None, "PROTOCOL") and all(type(frame) is dict for frame in found)
    assert repr((found, code)) == repr(decode(data, []))


# The validators

OPS = operations.table()
WORDS = [
    *("", " ", "a", "b", "c", "id:b", "nobody", "/", "../x", "\0", "\x1b[2J", "\u202e", "世界"),
    *('"', "'; --", "%", "*", "NEAR(", "x-1", "x-" + "9" * 30, "h-", "h-aaa-1", "h-" + "z" * 14),
    *("m-0", "m-1", "t-1", "1", "a" * 201, "é" * 5000),
]
NUMBERS = [0, 1, 2, 3, -1, 2**31, 2**62 - 1, 2**63, 2**64 - 1, -(2**63)]
FLOATS = [0.0, 0.1, 60.0, -1.0, 1e-320, 1e9, 1e308, float("inf"), float("nan")]
JUNK = [None, True, 1.5, b"\xff", "a", [], [[]], [None], {}, {b"k": 1}, msgpack.ExtType(1, b"")]


def invent(random, schema, root, known):
    """A value that mostly fits the schema, so that it gets past the door and into a handler."""
    if random.random() < 0.03:
        return random.choice(JUNK)
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        return invent(random, random.choice(schema["anyOf"]), root, known)
    if "enum" in schema:
        return random.choice(schema["enum"])
    match schema.get("type"):
        case "object":
            return {
                name: invent(random, {**field, "title": name}, root, known)
                for name, field in schema.get("properties", {}).items()
                if name in schema.get("required", ()) or random.random() < 0.3
            }
        case "array":
            return [
                invent(random, schema["items"], root, known) for _ in range(random.randrange(3))
            ]
        case "string" if "pattern" in schema:
            made = [f"{kind}-{random.randrange(5000):08x}" for kind in "mw"]
            fitting = [word for word in made + WORDS if re.search(schema["pattern"], word)]
            return random.choice(fitting[:2] if fitting and random.random() < 0.9 else WORDS)
        case "string":
            return random.choice(random.choice([WORDS, ["a", "b", "c", "t-1"], known[-12:]]))
        case "integer":
            return random.choice(random.choice([NUMBERS, [1, 2, 3]]))
        case "number":
            return random.choice(random.choice([FLOATS, [60.0]]))
        case "boolean":
            return random.random() < 0.5
    return None


def mostly_sendable(random, fields, known):
    """A send's fields depend on each other, so few that are invented one by one would be stored."""
    handles = [name for name in known if name.startswith("h-")][-3:]
    address = random.choice([{"to": "id:a"}, {"to": "id:b"}, *({"respond_to": h} for h in handles)])
    some = {name: value for name, value in fields.items() if random.random() < 0.1}
    return {
        "id": f"m-{random.getrandbits(40):x}",
        "text": random.choice(WORDS[1:]),
        **address,
        **some,
    }


def names_in(value):
    """The IDs and handles in an answer, for later requests to use."""
    if isinstance(value, dict):
        yield from (value[key] for key in ("id", "respond_to", "request") if key in value)
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from names_in(item)


def json_schema(name):
    return GenerateJsonSchema().generate(schema_of(OPS[name]))


def check(answer):
    code = answer.get("error", {}).get("code")
    assert code is None or (code in CODES and not code.startswith(("INTERNAL", "STORE_"))), answer


# `spawn` runs apart, where nothing approves it: no invented request may start or end a process.
@pytest.mark.parametrize("spawning", [False, True], ids=["all others", "spawn"])
def test_no_request_crashes_the_broker(box, spawning):
    names = [
        name for name in OPS if name not in ("hello", "stop") and (name == "spawn") == spawning
    ]
    schemas = {name: json_schema(name) for name in names}
    names += [] if spawning else ["send", "ask", "take"] * 3
    witness = box.probe("witness")

    @seeded(3 if spawning else 40)
    @given(st.integers(0, 2**32))
    def converse(seed):
        random, known = Random(seed), ["a"]
        with contextlib.ExitStack() as stack:
            a, b, c, nobody = (
                stack.enter_context(contextlib.closing(Probe(box, who, client="x", **hello)))
                for who, hello in zip(
                    ("a", "b", "c", None),
                    ({"receiver": True}, {"receiver": True, "kind": "pi", "agent": True}, {}, {}),
                    strict=True,
                )
            )
            a.approve("id:b")
            b.approve("id:a")
            for _ in range(200):
                probe, op = random.choice([a, a, a, b, b, b, c, nobody]), random.choice(names)
                fields = invent(random, schemas[op], schemas[op], known)
                fields = fields if isinstance(fields, dict) else {}
                if op in ("send", "ask") and random.random() < 0.7:
                    fields = mostly_sendable(random, fields, known)
                frame = {**fields, "n": random.getrandbits(60) + 10**6, "op": op}
                probe.sock.sendall(msgpack.packb(frame | {"human": random.random() < 0.7}))
                probe.ok("ping")
                if op in ("revoke", "pause") and random.random() < 0.7:  # or little mail would flow
                    for side, peer in ((a, "id:b"), (b, "id:a")):
                        side.call("resume", human=True)
                        side.approve(peer)
                while probe.unasked:
                    check(answer := probe.unasked.pop())
                    known += [name for name in names_in(answer) if isinstance(name, str)]
        witness.ok("ping")

    converse()


def test_no_hello_crashes_the_broker(box):
    schema = json_schema("hello")
    witness, child = box.probe("witness"), box.spawn("sleep", "600")

    @seeded(400)
    @given(st.integers(0, 2**32))
    def greet(seed):
        random = Random(seed)
        fields = invent(random, schema, schema, ["witness"])
        fields = {"client": "x", **(fields if isinstance(fields, dict) else {})}
        for name in {"pid", "shell", "host"}.intersection(fields):
            fields[name] = random.choice([child.pid, 0, 2**31 - 1, 2**31, "1"])
        with contextlib.closing(Wire(box)) as stranger:
            frame = {**fields, "n": 0, "op": "hello", "protocol": 1, "revision": 1}
            stranger.sock.sendall(msgpack.packb(frame))
            check(stranger.read())
        witness.ok("ping")

    greet()


def test_a_folder_whose_real_name_is_not_utf8_does_not_crash_the_broker(box, wire):
    witness = box.probe("witness")
    (box.root / "caf\udce9").mkdir()
    (link := box.root / "link").symlink_to("caf\udce9")
    check(wire().hello("a", cwd=str(link)))
    check(witness.call("grant", seconds=60, folder=str(link), human=True))
    witness.ok("ping")


# The sanitiser

PIECES = ["\x1b[2J", "\x1b]0;t\x07", "\x9b1A", "\r", "\r\n", "\n", "\t", "\b", "\u202e", "\ud800"]
texts = st.lists(st.sampled_from(PIECES) | st.text(st.characters(), max_size=5), max_size=8).map(
    "".join
)
BIDI = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def is_active(char):
    marks = "\u061c\u200e\u200f"
    kind, direction = unicodedata.category(char), unicodedata.bidirectional(char)
    return kind in ("Cc", "Cs", "Zl", "Zp") or direction in BIDI or char in marks


def test_of_all_characters_exactly_the_active_ones_are_changed():
    for char in map(chr, range(0x110000)):
        assert (inert(char) != char) == (is_active(char) and char != "\n"), hex(ord(char))


@seeded(300)
@given(texts)
def test_inert_text_keeps_its_words_and_lines_and_nothing_active(text):
    shown = inert(text)
    assert not any(map(is_active, shown.replace("\n", "") + one_line(text)))
    assert inert(shown) == shown and shown.count("\n") == text.count("\n")
    remaining = iter(shown)
    assert all(char in remaining for char in text if not is_active(char))


@seeded(100)
@given(texts)
def test_inert_text_cannot_touch_what_a_terminal_already_shows(text):
    screen = pyte.Screen(80, 40)
    pyte.Stream(screen).feed(f"heading\r\n> {one_line(text)}")
    assert (screen.display[0].rstrip(), screen.display[1][0], screen.title) == ("heading", ">", "")


@seeded(200)
@given(texts)
def test_a_slug_is_one_short_plain_word(text):
    label = slug(text)
    assert 0 < len(label) <= SLUG_CHARS and all(c.isalnum() or c in "_.-" for c in label)
