"""Lets the viper kernels run natively on x64, whose ptr32 loads are unsigned.

The firmware is right there without this, as plain Python, but many times slower.
"""

import ast
import copy
import textwrap
from functools import cache

from pcanode.firmware.sources import Files

_NARROW_WORDS_ONLY = "sys.maxsize < 1 << 31 and "  # in node/__init__.py


def for_x64(files: Files) -> dict[str, str]:
    """The files, with each load through a ptr32 sign-extended as it is on a board."""
    return {
        path: _widened(text) if path.startswith("node/") else text for path, text in files.items()
    }


@cache
def _widened(source: str) -> str:
    lines = source.replace(_NARROW_WORDS_ONLY, "").splitlines(keepends=True)
    nodes = ast.walk(ast.parse(source)) if "ptr32" in source else ()
    functions = [node for node in nodes if isinstance(node, ast.FunctionDef)]
    for function in sorted(functions, key=lambda function: -function.lineno):
        if "micropython.viper" in map(ast.unparse, function.decorator_list):
            widened = ast.unparse(ast.fix_missing_locations(_SignedLoads(function).visit(function)))
            lines[function.decorator_list[0].lineno - 1 : function.end_lineno] = [
                textwrap.indent(widened + "\n", " " * function.col_offset)
            ]
    return "".join(lines)


class _SignedLoads(ast.NodeTransformer):
    """Sign-extends each load through a ptr32 in one viper function."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._pointers = {
            argument.arg
            for argument in function.args.args
            if argument.annotation and ast.unparse(argument.annotation) == "ptr32"
        }

    def _is_pointer(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return node.id in self._pointers
        return isinstance(node, ast.Call) and ast.unparse(node.func) == "ptr32"

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if self._is_pointer(node.value):
            self._pointers.update(t.id for t in node.targets if isinstance(t, ast.Name))
        return self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        target = node.target
        sign_matters = isinstance(node.op, ast.RShift | ast.FloorDiv | ast.Mod)
        if sign_matters and isinstance(target, ast.Subscript) and self._is_pointer(target.value):
            loaded = copy.deepcopy(target)
            loaded.ctx = ast.Load()
            return self.generic_visit(ast.Assign([target], ast.BinOp(loaded, node.op, node.value)))
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if not (isinstance(node.ctx, ast.Load) and self._is_pointer(node.value)):
            return node
        raised = ast.BinOp(node, ast.LShift(), ast.Constant(32))
        return ast.BinOp(raised, ast.RShift(), ast.Constant(32))
