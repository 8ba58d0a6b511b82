from comms.system import durable


def test_a_new_file_is_private_and_gets_its_folders(tmp_path):
    path = tmp_path / "a/b/key"
    durable.write(path, b"secret")
    assert path.read_bytes() == b"secret"
    assert path.stat().st_mode & 0o777 == 0o600
    assert path.parent.stat().st_mode & 0o777 == 0o700
    assert list(path.parent.iterdir()) == [path]


def test_a_link_is_written_through_and_its_file_keeps_its_mode(tmp_path):
    real = tmp_path / "dotfile"
    real.write_text("old")
    real.chmod(0o644)
    link = tmp_path / "link"
    link.symlink_to(real)
    durable.write(link, b"new")
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert real.stat().st_mode & 0o777 == 0o644


def test_without_replace_the_first_writer_wins(tmp_path):
    path = tmp_path / "key"
    durable.write(path, b"first", replace=False)
    durable.write(path, b"second", replace=False)
    assert path.read_bytes() == b"first"
    assert list(tmp_path.iterdir()) == [path]
