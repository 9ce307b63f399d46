"""Numba's pipeline, adjusted for functions that will be inlined."""

from typing import Any

from llvmlite import binding
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, DefaultPassBuilder
from numba.core.typed_passes import NativeLowering, NopythonRewrites, NopythonTypeInference
from numba.core.untyped_passes import (
    InlineClosureLikes,
    IRProcessing,
    LiteralPropagationSubPipelinePass,
    RewriteDynamicRaises,
)

from ..code.origins import is_users
from .fidelity import CheckTypes
from .lowering import CheckedLowering
from .rewriting import FoldConstants, ReadVariables, Substitute

# One moves reads of arrays past calls that change them. The other answers `isinstance` from Numba's types.
_UNFAITHFUL = (NopythonRewrites, LiteralPropagationSubPipelinePass)


class _CalleeLibrary(JITCodeLibrary):
    """Holds a function that is only ever inlined, and leaves linking and optimising to the outermost caller.

    That halves the time to compile. And optimised alone, a loop over bidders is vectorised for an unknown
    length, which is slow for five bidders and cannot be undone once the length is known.
    """

    _final_module: Any
    _shared_module: Any

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes, builder = binding.create_new_module_pass_manager(), self._codegen._pass_builder()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)

    def finalize(self) -> None:
        # Only the function's environment needs an address, for Numba to fill in.
        self._body = self._final_module
        lines = [str(each) for each in self._body.global_variables if "NumbaEnv" in each.name]
        self._final_module = binding.parse_assembly(
            str(self._codegen._create_empty_module(self.name)) + "\n".join(lines)
        )
        self._finalize_final_module()

    def _get_module_for_linking(self) -> Any:
        self._ensure_finalized()
        if self._shared_module is None:
            module, libraries = self._body.clone(), [self]
            for library in libraries:
                for each in library._linking_libraries if isinstance(library, _CalleeLibrary) else ():
                    libraries += [each] * (each not in libraries)
            for library in libraries[1:]:
                if isinstance(library, _CalleeLibrary):
                    module.link_in(library._body, preserve=True)
            for library in libraries:
                if not isinstance(library, _CalleeLibrary):
                    module.link_in(library._get_module_for_linking(), preserve=True)
            for function in module.functions:
                if not function.is_declaration and function.linkage == binding.Linkage.external:
                    function.linkage = "linkonce_odr"
            self._shared_module = module
        return self._shared_module


class EntryCompiler(Compiler):
    """Compiles the function that Python calls."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(FoldConstants, IRProcessing)
        if is_users(self.state.func_id.func.__module__):
            passes.add_pass_after(ReadVariables, InlineClosureLikes)
            passes.add_pass_after(Substitute, RewriteDynamicRaises)
            passes.passes = [each for each in passes.passes if each[0] not in _UNFAITHFUL]
        passes.passes = [
            (CheckedLowering if step is NativeLowering else step, why) for step, why in passes.passes
        ]
        passes.add_pass_after(CheckTypes, NopythonTypeInference)
        passes.finalize()
        return [passes]


class CalleeCompiler(EntryCompiler):
    """Compiles every other function."""

    def compile_extra(self, func: Any) -> Any:
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), func.__qualname__)
        return super().compile_extra(func)
