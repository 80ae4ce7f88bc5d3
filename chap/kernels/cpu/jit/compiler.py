"""Compiles a kernel with its helpers to one object file.

Numba would optimise each helper and make machine code of it, then again within each caller up the
chain, and all that for each set of options that a caller has. Here it only lowers each helper to
LLVM's IR, once for each list of types. LLVM then optimises the whole kernel once.
"""

import inspect
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, fold_arguments, infer_global
from numba.extending import lower_builtin

import chap.kernels.cpu.jit.intrinsics  # noqa: F401  # declares them
from chap.kernels.cpu.jit.dispatch import UNDECLARED
from chap.kernels.cpu.jit.entry import entry_module
from chap.kernels.cpu.jit.loading import MachineCode
from chap.kernels.cpu.jit.lowering import CODEGEN, Lowered, lower
from chap.runtime.garbage import without_garbage_collection


def _declare(name: object, function: Callable[..., Any], is_inlined: bool) -> None:
    """Teach Numba the type of a call of this helper, and its code."""

    class Call(AbstractTemplate):  # type: ignore[misc]
        key = name

        def generic(self, positional: Any, named: Any) -> Any:
            parameters = inspect.signature(function)
            given, omitted = lambda *item: item[2], lambda *item: types.Omitted(item[2])
            kinds = fold_arguments(parameters, positional, named, given, omitted, None)
            return lower(function, kinds, is_inlined).signature.replace(pysig=parameters)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = lower(function, signature.args, is_inlined)
        context.add_linking_libs([callee.library])
        return context.call_internal(
            builder, callee.fndesc, signature.replace(args=callee.fndesc.argtypes), values
        )

    infer_global(name, types.Function(Call))
    lower_builtin(name, types.VarArg(types.Any))(generate)


def compile_kernel(
    function: Callable[..., Any], arguments: tuple[object, ...], name: str
) -> MachineCode:
    """For the types of these arguments. No other kernel may have this name."""
    with global_compiler_lock, without_garbage_collection():
        while UNDECLARED:
            _declare(*UNDECLARED.pop())
        lowered = lower(function, tuple(map(numba.typeof, arguments)), False)
        entry, body = f"{name}.entry", f"{name}.body"
        module = llvm.parse_assembly(str(entry_module(lowered, entry)))
        for library in _libraries(lowered.library, {}):
            module.link_in(library._get_module_for_linking(), preserve=True)
        module.get_function(lowered.fndesc.mangled_name).name = body
        _optimise(module, exported=(entry, body))
        outside = [each.name for each in module.functions if each.is_declaration]
        needs_numba = any(symbol.startswith(("numba", "NRT")) for symbol in outside)
        return MachineCode(CODEGEN._tm.emit_object(module), entry, body, needs_numba)


def _libraries(library: Any, found: dict[Any, None]) -> dict[Any, None]:
    """All that it calls. Each follows its callers, since LLVM links only what is asked for."""
    if library not in found:
        for callee in library._linking_libraries if isinstance(library, Lowered) else ():
            found = _libraries(callee, found)
        found = {library: None, **found}
    return found


def _optimise(module: llvm.ModuleRef, exported: tuple[str, ...]) -> None:
    """With private linkage, a subroutine loses the arguments that it does not use."""
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration:
            symbol.linkage = "external" if symbol.name in exported else "internal"
    builder = CODEGEN._pass_builder()
    builder.getModulePassManager().run(module, builder)
