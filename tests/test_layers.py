"""Imports point down the table of packages in the manual."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "readwhence"
ROWS = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
DEPTHS = {package: depth for depth, row in enumerate(ROWS) for package in re.findall(r"\w+", row)}


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "readwhence" and name[1] != "__version__")


def test_the_table_lists_every_package():
    assert DEPTHS.keys() == {path.stem for path in SOURCE.glob("[!_]*") if path.name != "py.typed"}


def test_imports_point_down():
    upward = [
        (str(path.relative_to(SOURCE)), other)
        for path in SOURCE.rglob("*.py")
        if (own := Path(path.relative_to(SOURCE).parts[0]).stem) in DEPTHS
        for other in imported_packages(path)
        if other != own and DEPTHS.get(other, -1) <= DEPTHS[own]
    ]
    assert upward == []
