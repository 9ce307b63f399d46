"""Take machine code out of one process, and link it into another."""

import ctypes
import re
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import _dynfunc
from numba.core.environment import Environment, lookup_environment
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

_ENVIRONMENT = "_ZN08NumbaEnv"
_ADDRESS = re.compile(r"inttoptr \(i64 \d{6}")


def export(result: Any) -> dict[str, Any] | None:
    """Return a compiled function as plain data, or None if it holds something of this process."""
    module, code = result.library._final_module, result.library._get_compiled_object()
    environments = [each.name for each in module.global_variables if each.name.startswith(_ENVIRONMENT)]
    if (
        # Such as that of a large global array.
        _ADDRESS.search(str(module))
        or any(getattr(lookup_environment(name), "consts", None) for name in environments)
        # An exception's class that was pickled whole would be raised as another class of the same name.
        or b"cloudpickle" in code
    ):
        return None
    symbols = (*module.functions, *module.global_variables)
    return {
        "object": code,
        "wrapper": result.fndesc.llvm_cpython_wrapper_name,
        "environments": environments,
        "needs": [each.name for each in symbols if each.is_declaration and not each.name.startswith("llvm.")],
    }


def link(code: dict[str, Any]) -> Callable[[int], None] | None:
    """Return the function that was exported, or None if it needs a symbol that this process lacks."""
    context = cpu_target.target_context
    # LLVM ends the process at a missing symbol. Numba's whole library is slow to load, and seldom needed.
    for load_more in (lambda: rtsys.initialize(context), context.refresh):
        load_more()
        if all(map(binding.address_of_symbol, code["needs"])):
            break
    else:
        return None
    # An engine of its own, since Numba's names for functions are unique only within a process.
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code["object"]))
    engine.finalize_object()
    environment = Environment({})
    for name in code["environments"]:
        ctypes.c_void_p.from_address(engine.get_global_value_address(name)).value = id(environment)
    address = engine.get_function_address(code["wrapper"])
    function: Callable[[int], None] = _dynfunc.make_function(
        sys.modules[__name__], "compiled", "", address, environment, (engine,)
    )
    return function
