"""Imports point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

CORE = Path(__file__).parents[1] / "core"
# Each may import those before it, and the modules at the top of `core`.
LAYERS = [
    "images",
    "video",
    "features",
    "scoring",
    "classification",
    "detection",
    "tracking",
    "datasets",
    "evaluation",
    "training",
]


@pytest.mark.parametrize("layer", sorted(p.parent.name for p in CORE.glob("*/__init__.py")))
def test_a_layer_imports_only_those_below_it_and_relatively(layer):
    above = {"app", *LAYERS[LAYERS.index(layer) + 1 :]}
    for path in (CORE / layer).rglob("*.py"):
        package = ".".join(["passerby", *path.relative_to(CORE).parent.parts])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                name = resolve_name("." * node.level + (node.module or ""), package)
                assert node.level or not name.startswith("passerby"), path
                assert not (node.level and above & set(name.split(".")[1:2])), (path, name)
