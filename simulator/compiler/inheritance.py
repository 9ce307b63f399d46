"""Let compiled methods call `super()`, which Numba lacks, by rewriting the call as a plain method's."""

import ast
import inspect
import linecache
from types import CodeType, FunctionType
from typing import Any

from ..code.reflection import meaning, nested
from ..model.markers import CannotCompile

# For each made-up method name: the class that called super(), and the method that it asked for.
_INHERITED: dict[str, tuple[type, str]] = {}


def versions_of(cls: type, name: str) -> list[FunctionType]:
    """Return the functions behind a method or property, the class's own first and then its bases'.

    A property's setter goes by its name and "=".
    """
    bases = cls.__mro__
    if name in _INHERITED:
        caller, name = _INHERITED[name]
        bases = bases[bases.index(caller) + 1 :]
    name, accessor = name.removesuffix("="), "fset" if name.endswith("=") else "fget"
    members = [vars(base)[name] for base in bases if name in vars(base)]
    members = [getattr(member, accessor) if isinstance(member, property) else member for member in members]
    if not members or not isinstance(members[0], FunctionType):
        return []
    return [member for member in members if isinstance(member, FunctionType)]


def method_of(cls: type, name: str) -> Any:
    """Return the function behind a method or property, or None."""
    return next(iter(versions_of(cls, name)), None)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, caller: type, instance: str) -> None:
        self.caller, self.instance = caller, instance

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super"), []), method):
                name = f"{method}_after_{id(self.caller)}"
                _INHERITED[name] = self.caller, method
                node.func = ast.Attribute(ast.Name(self.instance, ast.Load()), name, ast.Load())
        return ast.fix_missing_locations(node)


def without_super(function: FunctionType) -> CodeType:
    """Return a function's code, with each `super().method(…)` made a call on its first argument."""
    code = function.__code__
    if "super" not in code.co_names:
        return code

    def compiled_from(tree: ast.Module) -> CodeType | None:
        codes = nested(compile(tree, code.co_filename, "exec", dont_inherit=True))
        namesakes = [each for each in codes if each.co_qualname == code.co_qualname]
        return min(namesakes, key=lambda each: abs(each.co_firstlineno - code.co_firstlineno), default=None)

    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
        unchanged = compiled_from(tree)
    except SyntaxError:
        unchanged = None
    # The file may have been edited since it was imported.
    if unchanged and meaning(unchanged) == meaning(code):
        caller = inspect.getclosurevars(function).nonlocals.get("__class__", object)
        rewritten = compiled_from(_Rewriter(caller, code.co_varnames[0]).visit(tree))
        if rewritten and "super" not in rewritten.co_names:
            return rewritten
    raise CannotCompile(
        f"{function.__qualname__} uses super(), which compiles only as super().method(…), from saved source"
    )
