"""Type and compile calls of parts' methods."""

import contextlib
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from numba import types
from numba.core import cgutils, typing
from numba.extending import lower_builtin, models, register_model

from ..model.agents import Agent
from ..model.markers import CannotCompile
from .assignments import TooNarrow
from .causes import cause_of
from .functions import jit, with_defaults
from .inheritance import method_of
from .parts import AnyPartType, PartType, variants_of


def compile_call(function: FunctionType, arguments: tuple[Any, ...], entry: bool = False) -> Any:
    """Compile a function for these argument types, or raise `CannotCompile` with the reason."""
    dispatcher, arguments = jit(function, entry), with_defaults(function, arguments)
    try:
        dispatcher.compile(arguments)
    except (CannotCompile, TooNarrow):
        raise
    except Exception as error:
        raise CannotCompile(f"{function.__qualname__} cannot be compiled: {cause_of(error)}") from error
    return dispatcher.overloads[arguments]


def emit_call(context: Any, builder: Any, result: Any, values: list[Any]) -> Any:
    """Emit a call of a compiled function."""
    context.add_linking_libs([result.library])
    # An argument that is left to its default has no value to pass.
    values = [*values, *[None] * len(result.signature.args)][: len(result.signature.args)]
    return context.call_internal(builder, result.fndesc, result.signature, values)


@contextlib.contextmanager
def _blaming(cls: type) -> Iterator[None]:
    """The outermost agent takes the blame, since it can be run as Python with all that it holds."""
    try:
        yield
    except CannotCompile as reason:
        reason.agent = cls.__name__ if issubclass(cls, Agent) else reason.agent
        raise


class MethodType(types.Callable):
    """A method, bound to the pointer that it carries."""

    def __init__(self, owner: PartType | AnyPartType, method: str) -> None:
        self.owner, self.method = owner, method
        super().__init__(f"{owner.name}.{method}")

    def compiled(self, arguments: tuple[Any, ...]) -> list[Any]:
        """Compile the method of each class that the pointer may lead to."""
        results = []
        for variant in variants_of(self.owner):
            with _blaming(variant.cls):
                results.append(compile_call(method_of(variant.cls, self.method), (variant, *arguments)))
        return results

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        first = variants_of(self.owner)[0]
        with _blaming(first.cls):
            dispatcher = jit(method_of(first.cls, self.method))
        declared, folded = dispatcher.fold_argument_types((first, *args), kws)
        arguments = tuple(types.unliteral(argument) for argument in folded[1:])
        returned = context.unify_types(*(each.signature.return_type for each in self.compiled(arguments)))
        unbound = declared.replace(parameters=list(declared.parameters.values())[1:])
        return typing.signature(returned, *arguments, recvr=self).replace(pysig=unbound)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, sig: Any) -> Any:
        return MethodType


register_model(MethodType)(models.OpaqueModel)


@lower_builtin(MethodType, MethodType, types.VarArg(types.Any))
def _lower_call(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
    method = signature.recvr or signature.args[0]
    results = method.compiled(tuple(signature.args[len(signature.args) - len(values) + 1 :]))
    if len(results) == 1:
        return emit_call(context, builder, results[0], values)
    returned = cgutils.alloca_once(builder, context.get_value_type(signature.return_type))
    serial = builder.load(builder.bitcast(values[0], cgutils.intp_t.as_pointer()))
    cases, done = [builder.append_basic_block() for _ in results], builder.append_basic_block()
    switch = builder.switch(serial, cases[0])
    for variant, result, case in zip(variants_of(method.owner), results, cases, strict=True):
        switch.add_case(serial.type(variant.serial), case)
        builder.position_at_end(case)
        value = emit_call(context, builder, result, values)
        builder.store(
            context.cast(builder, value, result.signature.return_type, signature.return_type), returned
        )
        builder.branch(done)
    builder.position_at_end(done)
    return builder.load(returned)
