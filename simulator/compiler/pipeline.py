"""Compile a function that will be inlined, leaving its optimisation to the caller.

Optimised alone, a loop over bidders is vectorised for an unknown length. That is slow for five bidders,
and cannot be undone once the length is known.
"""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnoptimisedLibrary(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


class CalleeCompiler(Compiler):
    """Numba's own pipeline, into a library that only inlines."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
