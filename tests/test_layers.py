"""Imports run one way."""

import ast
import graphlib
import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
LEVELS = {"studies": 0, "metrics": 1, "transforms": 1, "networks": 2, "reports": 3, "bundle": 4, "workflows": 5}
LEVELS |= {"scripts": 6}
MODULES = {
    ".".join(path.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in LEVELS
    for path in (REPOSITORY / folder).rglob("*.py")
}


def imports_of(path):
    """The project's modules that a file imports anywhere, also inside functions."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                name = ".".join(filter(None, [getattr(node, "module", None), alias.name]))
                if name.startswith("zonehop."):
                    name = name.removeprefix("zonehop.")
                    yield from [one for one in (name, name.rpartition(".")[0]) if one in MODULES][:1]


GRAPH = {name: set(imports_of(path)) for name, path in MODULES.items()}


def test_a_folder_imports_only_those_below_it():
    pairs = {(name.split(".")[0], other.split(".")[0]) for name, others in GRAPH.items() for other in others}
    assert ("workflows", "studies") in pairs
    assert [(one, other) for one, other in pairs if one != other and LEVELS[one] <= LEVELS[other]] == []


def test_no_modules_import_each_other():
    assert len(list(graphlib.TopologicalSorter(GRAPH).static_order())) == len(MODULES)


def test_no_config_names_a_script_and_no_source_a_mock():
    files = [*MODULES.values(), *REPOSITORY.glob("bundle/configs/*.yaml")]
    assert [
        path
        for path in files
        if re.search(r"unittest" + r"|zonehop\.scripts" * (path.suffix == ".yaml"), path.read_text("utf-8"))
    ] == []
