"""Load users' Python files, which may be scripts that do much else besides defining a scenario."""

import ast
import contextlib
import contextvars
import copy
import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ..errors import InputError
from ..reflection import instructions

_importing = contextvars.ContextVar("importing", default=False)


class _ReachedRun(BaseException):
    """A script that is being loaded has come to its own call of `run`."""


def stop_if_importing() -> None:
    """Keep a script from running its scenario when gavelsim loads it."""
    if _importing.get():
        raise _ReachedRun


def digest_of(file: Path) -> str:
    """Return a file's SHA-256."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def check_unchanged(file: Path, digest: str) -> None:
    """Refuse a file that is not the one that a run started with."""
    if not file.is_file():
        raise InputError(f"the run needs {file}, which is gone")
    if digest_of(file) != digest:
        raise InputError(f"{file} has changed since the run began: restore it, or start a new run")


def load_script(file: Path, name: str) -> ModuleType:
    """Run a file until `name` is defined for the last time, and then up to its next call of `run`."""
    statements = ast.parse(file.read_bytes(), file).body
    defining = [
        place for place, statement in enumerate(statements) if name in _changed(statement, calls=False)
    ]
    module, last = _new_module(file), max(defining, default=-1)
    _execute(statements[:last] if last > 0 else [], module, may_run=True)
    _execute(statements[max(last, 0) :], module, may_run=False)
    return module


def load_definitions(file: Path, names: Iterable[str], as_main: bool = False) -> ModuleType:
    """Run only the statements of a file that some names depend on.

    A script may well delete its output folder or overwrite its results, which resuming must never repeat.

    Args:
        as_main: Whether the file ran as a script, so that its `if __name__ == "__main__"` block counts.
    """
    statements: list[ast.stmt] = []
    for statement in ast.parse(file.read_bytes(), file).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'":
            statements += statement.body if as_main else statement.orelse
        else:
            statements.append(statement)
    imported = {name for statement in statements for name in _imported(statement)}
    needed, known = set(names), -1
    while known != len(needed):
        known, kept = len(needed), _needed_for(needed - imported, statements)
        code = compile(ast.Module(kept, []), file, "exec", dont_inherit=True)
        needed |= {step.argval for step in instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    module = _new_module(file)
    _execute(kept, module, may_run=False)
    return module


def _needed_for(names: set[str], statements: list[ast.stmt]) -> list[ast.stmt]:
    """Return the statements that set things up or change some names. Loops and the like keep only those."""
    kept = []
    for statement in statements:
        if _sets_up(statement) or _changed(statement, calls=True) & names:
            kept.append(copy.copy(statement))
            for block in ("body", "orelse", "finalbody"):
                if getattr(statement, block, None) and not isinstance(
                    statement, ast.FunctionDef | ast.ClassDef
                ):
                    nothing = [ast.copy_location(ast.Pass(), statement)]
                    setattr(kept[-1], block, _needed_for(names, getattr(statement, block)) or nothing)
    return kept


def _imported(statement: ast.stmt) -> list[str]:
    aliases = statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else []
    return [(alias.asname or alias.name).partition(".")[0] for alias in aliases]


def _sets_up(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        called = ast.unparse(statement.value.func)
        return called.startswith("sys.path.") or called.endswith("random.seed")
    jumps = isinstance(statement, ast.Break | ast.Continue)
    return jumps or any(
        map(_imported, [statement, *(statement.body if isinstance(statement, ast.Try) else ())])
    )


def _changed(node: ast.AST, calls: bool) -> set[str]:
    """Return the globals that a statement binds or assigns into and, with `calls`, calls a method of."""
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return {node.name}
    if isinstance(node, ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp | ast.Lambda):
        return set()
    target = None
    if isinstance(getattr(node, "ctx", None), ast.Store):
        target = node
    elif calls and isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        target = node.value.func if isinstance(node.value.func, ast.Attribute) else None
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    found = {target.id} if isinstance(target, ast.Name) else set()
    return found.union(*(_changed(child, calls) for child in ast.iter_child_nodes(node)))


def _new_module(file: Path) -> ModuleType:
    module = ModuleType(f"_scenario_{hashlib.sha256(str(file).encode()).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(file), module
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    return module


def _execute(statements: list[ast.stmt], module: ModuleType, may_run: bool) -> None:
    code = compile(ast.Module(statements, []), str(module.__file__), "exec", dont_inherit=True)
    token = _importing.set(not may_run)
    try:
        with contextlib.suppress(_ReachedRun):
            exec(code, vars(module))
    finally:
        _importing.reset(token)
