"""The layers hold, no imports go round in a circle, and the public names import."""

import ast
import graphlib
import importlib
import re
from pathlib import Path

import pytest

import comms

ROOT = Path(__file__).parents[1]
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in ("comms", "broker", "ui")
    for path in (ROOT / folder).rglob("*.py")
}
PACKAGES = sorted(name for name, path in FILES.items() if path.name == "__init__.py")


def package_of(module):
    return module if module in PACKAGES else module.rpartition(".")[0]


def imports_of(module):
    """Every module of ours that it imports: at the top, in a function, or only for its types."""
    names = []
    for node in ast.walk(ast.parse(FILES[module].read_text())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = package_of(module).split(".") if node.level else []
            base = ".".join(filter(None, [*start[: len(start) - node.level + 1], node.module]))
            for alias in node.names:
                names.append(f"{base}.{alias.name}" if f"{base}.{alias.name}" in FILES else base)
    names = [re.sub(r"^comms\.(broker|ui)\b", r"\1", name) for name in names]
    # The top package only names the version, and loads the rest on first use.
    return {name for name in names if name in FILES and name not in (module, "comms")}


IMPORTS = {module: imports_of(module) for module in FILES}


def allowed_by(package):
    """The packages on its `May import:` line. `comms`, `broker` and `ui` include all below."""
    said = ast.get_docstring(ast.parse(FILES[package].read_text())) or ""
    assert "May import:" in said, f"{package}/__init__.py does not say what it may import"
    named = re.findall(r"\b(?:comms|broker|ui)(?:\.\w+)*", said.partition("May import:")[2])
    if "nothing" in said.partition("May import:")[2]:
        named = []
    whole = [other for other in PACKAGES if other.partition(".")[0] in named]
    return {package, "comms.protocol.operations", *named, *whole}


@pytest.mark.parametrize("package", PACKAGES)
def test_a_package_imports_only_what_its_first_lines_allow(package):
    allowed = allowed_by(package)
    if "comms.system" in allowed:
        allowed |= {"comms.system.processes", "comms.system.fence"}
    breaches = [
        f"{module} imports {other}"
        for module, others in IMPORTS.items()
        if package_of(module) == package
        for other in sorted(others)
        if package_of(other) not in allowed
    ]
    assert breaches == []


def test_the_three_folders_import_one_way():
    for module, others in IMPORTS.items():
        top = module.partition(".")[0]
        assert {other.partition(".")[0] for other in others} <= {top, "comms"}, module


def test_no_modules_import_each_other_in_a_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_no_packages_import_each_other_in_a_circle():
    """A package and one inside it count as one, as a registry and what it lists do."""
    graph = {package: set() for package in PACKAGES}
    for module, others in IMPORTS.items():
        own = package_of(module)
        for other in map(package_of, others):
            if not (f"{own}.".startswith(f"{other}.") or other.startswith(f"{own}.")):
                graph[own].add(other)
    graphlib.TopologicalSorter(graph).prepare()


def test_no_two_records_share_a_name():
    """A record finds the loader of a nested one by its name alone."""
    bases = [
        (node.name, {ast.unparse(base).partition("[")[0] for base in node.bases})
        for path in FILES.values()
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef)
    ]
    records = []
    while (found := [name for name, own in bases if own & {"Record", *records}]) != records:
        records = found
    assert {"Message", "StoredCharter"} <= set(records)
    assert {name for name in records if records.count(name) > 1} == set()


def test_the_public_names_import():
    released = "AskResult Card CommsError Draft Message Peer Receipt Session Status View connect"
    assert set(released.split()) <= set(comms.__all__)
    assert all(getattr(comms, name) for name in comms.__all__)
    for entry in ("comms.ui.cli", "comms.broker.__main__", "comms.workers.supervisor"):
        assert callable(importlib.import_module(entry).main)
