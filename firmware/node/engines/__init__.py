"""An engine turns each sample's readings into its scores, residuals and Q."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from node.engines.engine import Engine
    from node.schema import Model


def make_engine(model: Model, kind: str, block_size: int = 1) -> Engine:
    """`kind` is "ulab", "fixed", or "auto" for ulab where there is one.

    `block_size` is the largest number of rows that one call is to project.
    """
    if model.FORMAT < 2:
        raise ValueError("model.py has another format; take the one that `pcanode build` writes")
    if kind == "ulab" or (kind == "auto" and _has_ulab()):
        from node.engines.floating import UlabEngine

        return UlabEngine(model, block_size)
    try:
        from node.engines.accelerated import MODEL_ID, AcceleratedEngine

        if MODEL_ID == model.MODEL_ID:
            return AcceleratedEngine(model, block_size)  # type: ignore[no-any-return]
    except ImportError:
        pass  # it is optional: `pcanode deploy` and `pcanode build` write it for one model
    from node.engines.fixed import FixedEngine

    return FixedEngine(model, block_size)


def _has_ulab() -> bool:
    try:
        import ulab  # noqa: F401
    except ImportError:
        return False
    return True
