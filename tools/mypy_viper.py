"""A mypy plugin: viper casts a buffer to a `ptr` argument on entry, so callers pass buffers."""

from collections.abc import Callable

from mypy.plugin import FunctionContext, Plugin
from mypy.types import AnyType, CallableType, Instance, Type, TypeOfAny, get_proper_type


def _accept_buffers(context: FunctionContext) -> Type:
    function = get_proper_type(context.default_return_type)
    if not isinstance(function, CallableType):
        return function
    return function.copy_modified(
        arg_types=[
            AnyType(TypeOfAny.special_form) if _is_pointer(argument) else argument
            for argument in function.arg_types
        ]
    )


def _is_pointer(argument: Type) -> bool:
    proper = get_proper_type(argument)
    return isinstance(proper, Instance) and proper.type.has_base("builtins.ptr")


class _ViperPlugin(Plugin):
    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _accept_buffers if fullname == "micropython.viper" else None


def plugin(version: str) -> type[Plugin]:
    return _ViperPlugin
