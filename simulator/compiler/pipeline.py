"""Numba's pipeline, adjusted for functions that will be inlined."""

from typing import Any

from llvmlite import binding
from numba import types
from numba.core import ir, ir_utils
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.core.untyped_passes import IRProcessing

from .fidelity import CheckTypes
from .parts import PartType


class _UnoptimisedLibrary(JITCodeLibrary):
    """Leaves optimising to the caller.

    Optimised alone, a loop over bidders is vectorised for an unknown length. That is slow for five
    bidders, and cannot be undone once the length is known.
    """

    def _optimize_final_module(self) -> None:
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder())


@register_pass(mutates_CFG=False, analysis_only=False)
class _FoldNone(FunctionPass):
    """Makes an attribute that is None a constant, so that Numba drops `if self.cap is not None:` branches."""

    _name = "gavelsim_fold_none"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        parts = dict(zip(state.func_ir.arg_names, state.args, strict=True))
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                read = assignment.value
                owner = parts.get(read.value.name) if getattr(read, "op", None) == "getattr" else None
                field = owner.fields.get(read.attr) if isinstance(owner, PartType) else None
                if field and field.type == types.none:
                    assignment.value = ir.Const(None, read.loc)
        state.func_ir._definitions = ir_utils.build_definitions(state.func_ir.blocks)
        return True


class CalleeCompiler(Compiler):
    """Compiles every function but the loop that calls them."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_FoldNone, IRProcessing)
        passes.add_pass_after(CheckTypes, NopythonTypeInference)
        passes.finalize()
        return [passes]

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _UnoptimisedLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
