"""The README's recipe for several changes at once, with a real writer."""

import re
from pathlib import Path

from support.hosts import Say, Shell
from support.terminal import Terminal
from support.work import Project

README = Path(__file__).parents[2] / "README.md"


def writer(request):
    if request.results:
        return Say("It is written.")
    return Shell("echo 30 > cap" if "Cap the retry delay" in request else "echo words > manual")


def test_the_readmes_second_recipe_works_as_it_is_written(box, claude):
    recipe = re.search(r"^```sh\n(comms task add .*?)^```", README.read_text(), re.M | re.S)[1]
    project = Project(box.root)
    claude.model.script = writer

    shell = Terminal(box, env=claude.env, rows=60)
    for line in recipe.splitlines():
        shell.start(line)
        if line.startswith("comms task run"):
            shell.wait("[y/N]")
            shell.press("y")
        assert shell.prompt() == 0, shell.text

    assert "+30" in shell.text
    assert project.git("log", "-1", "--format=%an: %s") == "The Person: Cap the retry delay"
    assert (project.path / "cap").read_text() == "30\n"
    assert project.git("status", "--short") == ""
    assert "t-2 is in review" in shell.run("comms task wait")
