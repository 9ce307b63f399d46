"""Follow a function's variables: whether each has been assigned, and where its value comes from."""

from collections.abc import Callable, Iterator
from typing import Any

from numba import types
from numba.core import ir
from numba.core.analysis import compute_cfg_from_blocks

from ..model.markers import CannotCompile
from .substitutes import present


def refusal(state: Any, step: Any, reason: str) -> CannotCompile:
    """Return the error for one step of the function that is being compiled."""
    return CannotCompile(f"{state.func_id.func_qualname} {reason} (line {step.loc.line})")


def refuse_unassigned(state: Any) -> None:
    """Where Python would raise UnboundLocalError, Numba reads whatever is in memory."""
    blocks = state.func_ir.blocks
    graph = compute_cfg_from_blocks(blocks)
    own = {
        label: {each.target.name for each in block.find_insts(ir.Assign)} for label, block in blocks.items()
    }
    everything = set().union(*own.values())
    before = {label: set() if label == graph.entry_point() else everything for label in graph.nodes()}
    waiting = list(before)
    for label in waiting:
        for following, _ in graph.successors(label):
            if not before[following] <= before[label] | own[label]:
                before[following] = before[following] & (before[label] | own[label])
                waiting.append(following)
    for label, names in before.items():
        assigned = set(names)
        for statement in blocks[label].body:
            value = statement.value if isinstance(statement, ir.Assign) else statement
            read = value.list_vars() if isinstance(value, ir.Inst) else [value] * isinstance(value, ir.Var)
            for name in (each.unversioned_name for each in read if each.name not in assigned):
                if name.isidentifier():
                    raise refusal(
                        state, statement, f"may read {name} before it is set; give it a first value"
                    )
            if isinstance(statement, ir.Assign):
                assigned.add(statement.target.name)


def sources(func_ir: Any, variable: Any, through: Callable[[Any], Any] = lambda value: None) -> Iterator[Any]:
    """Yield each expression whose value a variable may have.

    Args:
        through: For an expression that only passes a value on, returns the variable that it takes it from.
    """
    names = [variable.name]
    for name in names:
        for value in func_ir._definitions[name]:
            if getattr(value, "op", None) == "phi":
                earlier = [each for each in value.incoming_values if isinstance(each, ir.Var)]
            elif isinstance(value, ir.Var) or through(value):
                earlier = [value if isinstance(value, ir.Var) else through(value)]
            else:
                yield value
                continue
            names.extend(each.name for each in earlier if each.name not in names)


def callee(typemap: Any, call: Any) -> Any:
    """Return the function that an expression calls, or for a method a name such as "array.sum"."""
    called = typemap[call.func.name]
    key = getattr(called, "typing_key", None)
    if isinstance(called, types.BoundFunction):
        return key[-1] if isinstance(key, tuple) and isinstance(key[-1], str) else str(key).rpartition(".")[2]
    return called.instance_type if isinstance(called, types.NumberClass) else key


def is_plain_call(called: Any) -> bool:
    """Return whether a type is that of a part's method or of a helper."""
    return isinstance(called, types.Dispatcher) or hasattr(called, "owner")


def is_numpys(func_ir: Any, typemap: Any, variable: Any, depth: int = 4) -> bool:
    """Return whether a number is sure to be NumPy's in Python, so that dividing it by zero is no error."""

    def is_one(value: Any) -> bool:
        match getattr(value, "op", None):
            case "getitem" | "static_getitem":
                return type(typemap[value.value.name]) is types.Array
            case "binop" | "inplace_binop" | "unary":
                return any(is_numpys(func_ir, typemap, each, depth - 1) for each in value.list_vars())
            case "call" if callee(typemap, value) is present:
                return is_numpys(func_ir, typemap, value.args[0], depth)
            case "call":
                this = getattr(typemap[value.func.name], "this", None)
                module = getattr(callee(typemap, value), "__module__", None) or ""
                return type(this) is types.Array or module.startswith("numpy")
        return False

    return depth > 0 and all(map(is_one, sources(func_ir, variable)))


def after(func_ir: Any, statement: Any) -> Iterator[Any]:
    """Yield every statement that can run after this one."""
    graph = compute_cfg_from_blocks(func_ir.blocks)
    for label, block in func_ir.blocks.items():
        for place in (at for at, each in enumerate(block.body) if each is statement):
            yield from block.body[place + 1 :]
            later = [following for following, _ in graph.successors(label)]
            for each in later:
                yield from func_ir.blocks[each].body
                later.extend(following for following, _ in graph.successors(each) if following not in later)
