"""Imports follow the table in CONTRIBUTING.md, and what is exported is what the reference lists."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import streammmd as sm
from streammmd.streaming import Keywords

ROOT = Path(__file__).parents[1]


def rows_of_the_table():
    """For each file or folder of the package, its row, counted from the top."""
    lines = (ROOT / "CONTRIBUTING.md").read_text(encoding="utf-8").splitlines()
    cells = [line.split("|")[1] for line in lines if line.startswith("| `")]
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)(?:/|\.py)`", cell)}


def statements(node):
    """All but those that only a type checker reads."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from statements(child)


def imports():
    """For each file or folder of the package, the others that it imports."""
    found = {}
    for path in (ROOT / "streammmd").rglob("*.py"):
        place = path.relative_to(ROOT).with_suffix("").parts
        if place[1].startswith("__"):
            continue
        others = found.setdefault(place[1], set())
        for node in statements(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = [*place[: -node.level], *filter(None, (node.module or "").split("."))]
                if module[0] == "streammmd":
                    others |= {[*module, alias.name][1] for alias in node.names} - {place[1]}
    return found


def test_imports_run_down_the_table():
    rows, graph = rows_of_the_table(), imports()
    assert rows.keys() == graph.keys()
    assert [(name, other) for name in graph for other in graph[name] if rows[other] < rows[name]] == []
    graphlib.TopologicalSorter(graph).prepare()  # raises on a circle


def test_the_reference_lists_every_export():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in sm.__all__ if f"`{name}`" not in page] == []
    assert all(getattr(sm, name).__name__ == name for name in sm.__all__)


def test_type_checkers_see_the_options_that_the_accumulator_takes():
    parameters = inspect.signature(sm.StreamingMMD).parameters
    assert Keywords.__annotations__ == {name: each.annotation for name, each in parameters.items()}
