"""Imports go one way, those inside functions too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHELLS = ("cli", "bench", "spark", "mlxtend", "plots")
LAYERS = (
    *SHELLS,
    "api",
    "linear",
    "io",
    "rules",
    "search",
    "results",
    "ingest",
    "data",
    "_kernels",
)
MAY_CALL_A_SHELL = {"write", "save", "plot", "report"}

TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in sorted((ROOT / "fastmine").rglob("*.py"))
}
del TREES["fastmine"], TREES["fastmine.__main__"]  # They only hand out what is below them.


def layer_of(module):
    """Modules beside the layers, such as `errors`, are below them all."""
    folder = module.split(".")[1]
    return LAYERS.index(folder) if folder in LAYERS else len(LAYERS)


def imports_in(node, function=None):
    """Each of the package's modules that is imported, with the function that does it."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, function) for alias in node.names if alias.name in TREES)
    if isinstance(node, ast.ImportFrom):
        assert not node.level, "Imports are absolute."
        for alias in node.names:
            named = [name for name in (f"{node.module}.{alias.name}", node.module) if name in TREES]
            yield from ((name, function) for name in named[:1])
    inner = node.name if isinstance(node, ast.FunctionDef) else function
    for child in ast.iter_child_nodes(node):
        yield from imports_in(child, inner)


def imports_of(module):
    return {
        imported
        for imported, function in imports_in(TREES[module])
        if not (function in MAY_CALL_A_SHELL and layer_of(imported) < len(SHELLS))
    }


def test_imports_go_down():
    upward = [
        (module, imported)
        for module in TREES
        for imported in imports_of(module)
        if layer_of(imported) < layer_of(module)
    ]
    assert upward == []


def test_there_is_no_circle():
    graph = {module: imports_of(module) for module in TREES}
    assert "fastmine.data.baskets" in graph["fastmine.api.transactions"]
    TopologicalSorter(graph).prepare()


def test_only_shells_use_the_public_names():
    for module, tree in TREES.items():
        for node in ast.walk(tree) if layer_of(module) >= len(SHELLS) else ():
            if isinstance(node, ast.Import):
                assert "fastmine" not in [alias.name for alias in node.names], module
            elif isinstance(node, ast.ImportFrom) and node.module == "fastmine":
                assert [alias.name for alias in node.names] == ["__version__"], module


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_leaves_private_attributes_alone(shell):
    reached = [
        f"{module}: {ast.unparse(node)}"
        for module, tree in TREES.items()
        if module.split(".")[1] == shell
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and node.attr not in ("_asdict", "_fields", "_replace")  # A named tuple's public methods
        and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    assert reached == []
