import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pcanode
from pcanode.files import FIRMWARE

ROOT = Path(pcanode.__file__).parent


def test_no_packages_import_each_other():
    imports = defaultdict(set)
    for file in ROOT.rglob("*.py"):
        package = file.relative_to(ROOT).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("pcanode"):
                names = {f"{node.module}.{alias.name}".split(".")[1] for alias in node.names}
                imports[package] |= names - {package}
    order = list(TopologicalSorter(imports).static_order())  # raises on a cycle
    assert order.index("model") < order.index("fitting") < order.index("cli")


def test_firmware_imports_are_acyclic():
    """Imports inside functions and those for type checking count too."""
    files = {
        ".".join(file.relative_to(FIRMWARE).with_suffix("").parts).removesuffix(".__init__"): file
        for file in FIRMWARE.rglob("*.py")
    }
    imports = defaultdict(set)
    for module, file in files.items():
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imports[module] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                members = [f"{node.module}.{alias.name}" for alias in node.names]
                imports[module] |= {name if name in files else node.module for name in members}
    order = list(TopologicalSorter(imports).static_order())  # raises on a cycle
    assert order.index("node.pipeline") < order.index("node.updates") < order.index("main")
