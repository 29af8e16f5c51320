"""Runs firmware in CPython with every integer operation checked against a board's word."""

import ast
from functools import cache

from pcanode import engines, firmware, model_file


def within_32_bits(value):
    assert not isinstance(value, int) or -(1 << 31) <= value < 1 << 31, f"{value} overflows"
    return value


class _Watcher(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        is_set_up = node.name in ("_crc_of_nibble", "_fit_line")  # these two use big integers
        return node if is_set_up else self.generic_visit(node)

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("within_32_bits", ast.Load()), [self.generic_visit(node)], [])

    def visit_AugAssign(self, node):
        loaded = ast.parse(ast.unparse(node.target), mode="eval").body
        return ast.Assign([node.target], self.visit(ast.BinOp(loaded, node.op, node.value)))


@cache
def _watched(source):
    tree = ast.fix_missing_locations(_Watcher().visit(ast.parse(source)))
    return f"from {__name__} import within_32_bits\n{ast.unparse(tree)}"


def model_files(model):
    return {"model.py": model_file.dumps(model), **engines.accelerator(model)}


def importer(model=None, watched=True):
    """Its `load` gives the firmware's modules, and the model's."""
    files = firmware.sources("main") | (model_files(model) if model else {})
    return firmware.Importer(
        {path: _watched(text) if watched else text for path, text in files.items()}
    )
