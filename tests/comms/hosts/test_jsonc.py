import pytest

from comms.hosts import jsonc

TEXTS = [
    '{"plugin":[]}',
    '{"plugin": ["a"], "url": "http://x/*y*/"}',
    '\ufeff// mine\r\n{ // why\r\n\t"plugin": [\r\n\t\t"a", // first\r\n\t],\r\n}\r\n',
    '{\n  /* "plugin": [ */\n  "plugin": [ /* none yet */ ]\n}',
    '{\n  "plugin": [\n    // "old"\n  ],\n  "é": 1.50\n}\n',
]


@pytest.mark.parametrize("text", TEXTS)
def test_deleting_what_was_inserted_gives_back_every_byte(text):
    before = jsonc.loads(text)
    listed = jsonc.insert(text, ["plugin"], "ours")
    assert jsonc.loads(listed) == before | {"plugin": ["ours", *before["plugin"]]}
    assert jsonc.delete(listed, ["plugin", 0]) == text
    keyed = jsonc.insert(text, [], {"on": True}, "flags")
    assert jsonc.loads(keyed) == before | {"flags": {"on": True}}
    assert jsonc.delete(keyed, ["flags"]) == text


@pytest.mark.parametrize(
    ("text", "index", "left"),
    [
        ('["a", "ours"]', 1, '["a"]'),
        ('["a", "ours", "b"]', 1, '["a", "b"]'),
        ('["a", // on a\n "ours"]', 1, '["a" // on a\n ]'),
        ('[// mine\n"ours", "b"]', 0, '[// mine\n "b"]'),
        ('["ours" /* kept */, "b"]', 0, '[ /* kept */ "b"]'),
    ],
)
def test_an_entry_that_was_moved_since_goes_without_harm_to_comments(text, index, left):
    assert jsonc.delete(text, [index]) == left


@pytest.mark.parametrize("text", ["{", "[1 2]", "{a: 1}", '{"a" 1}', "{} x", "[,]", "/* {}"])
def test_what_is_not_json_is_refused_with_its_place(text):
    with pytest.raises(ValueError, match="line 1 column"):
        jsonc.loads(text)
