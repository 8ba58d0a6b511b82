from comms.client import refs


def test_only_what_looks_like_a_path_and_is_not_there_is_missing(tmp_path):
    (tmp_path / "app.py").touch()
    there = ["app.py", "./app.py:12", "app.py:3-9", "app.py#L4", "app.py::test_it", str(tmp_path)]
    no_paths = ["https://x.test/a.py", "origin/main", "a55fd54", "#42", "v1.2", "box:/a.py", "\0/"]
    gone = ["ap.py", "src/app.py:12", "./Makefile", "/no/such", "docs/", "my notes.md"]
    assert refs.missing(there + no_paths + gone, str(tmp_path)) == gone
