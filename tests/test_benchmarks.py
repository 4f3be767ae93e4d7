"""The benchmarks run seldom, and most peers are absent, so a move of a name could go unseen."""

import ast
from pathlib import Path


def test_every_name_that_a_benchmark_imports_from_orand_exists():
    missing = []
    for path in (Path(__file__).parents[1] / "benchmarks").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "orand":
                try:
                    exec(ast.unparse(node), {})
                except ImportError as error:
                    missing.append(f"{path.name}: {error}")
    assert missing == []
