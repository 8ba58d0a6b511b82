"""A deletion stays inside its folder."""

import pytest

from comms.work.deleting import delete
from support.work import files_of, write


def test_no_link_is_followed(tmp_path):
    write(tmp_path, theirs__file="kept", ours__deep__file="goes")
    for link in ("ours/link", "link"):
        (tmp_path / link).symlink_to(tmp_path / "theirs")
    delete(str(tmp_path / "ours"))
    with pytest.raises(OSError):
        delete(str(tmp_path / "link"))
    assert files_of(tmp_path) == {"theirs/file": "kept"}
