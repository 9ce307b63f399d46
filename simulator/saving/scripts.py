"""Load a user's Python file for its scenario, without making the file's own run."""

import ast
import contextlib
import contextvars
import hashlib
import sys
from pathlib import Path
from types import ModuleType

_importing = contextvars.ContextVar("importing", default=False)


class _ReachedRun(BaseException):
    """A script that is being loaded has come to its own call of `run`."""


def stop_if_importing() -> None:
    """Keep a script from running its scenario when gavelsim loads it."""
    if _importing.get():
        raise _ReachedRun


def load_script(file: Path, name: str) -> ModuleType:
    """Run a file until `name` is defined for the last time, and then up to its next call of `run`."""
    module = ModuleType(f"_scenario_{hashlib.sha256(str(file).encode()).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    statements = ast.parse(file.read_bytes(), file).body
    last = max((at for at, statement in enumerate(statements) if _defines(statement, name)), default=0)
    for part, stops in ((statements[:last], False), (statements[last:], True)):
        token = _importing.set(stops)
        try:
            with contextlib.suppress(_ReachedRun):
                exec(compile(ast.Module(part, []), file, "exec", dont_inherit=True), vars(module))
        finally:
            _importing.reset(token)
    return module


def _defines(node: ast.AST, name: str) -> bool:
    """Return whether a statement binds a global, or assigns into it."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.comprehension):
        return getattr(node, "name", None) == name
    if isinstance(getattr(node, "ctx", None), ast.Store) and not isinstance(node, ast.Tuple | ast.List):
        return ast.unparse(node).partition(".")[0] == name
    return any(_defines(child, name) for child in ast.iter_child_nodes(node))
