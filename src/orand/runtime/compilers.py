"""Numba's compiler, less the work that kernels do not need. Importing this module imports Numba.

- Numba optimises every function and generates its machine code, and then does both again for the
  copy that it links into each caller. A helper's own code is never run, so it is only tidied.
- Most of its passes are for closures, array expressions and reference counts, which kernels lack.
- It tries every overload of an operator anew at each use, and lists its flags anew for each.

With `lowering`, that saves over a third of the compile time. These override private parts of Numba,
so `dispatch` imports this module only on the releases that were tested.
"""

from typing import Any

import llvmlite.binding as llvm
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, Flags
from numba.core.compiler_machinery import PassManager, register_pass

from orand.runtime.lowering import LeanLower, operator_type

REVISION = 2  # part of the key of the kernel cache: raise it when a change here alters the code


class _Library(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout
        for function in module.functions:
            if not function.is_declaration:
                passes = llvm.create_new_function_pass_manager()
                passes.add_sroa_pass()
                passes.add_simplify_cfg_pass()
                passes.add_instruction_combine_pass()
                passes.run(function, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        builder = self._codegen._pass_builder()
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkOnly(_Library):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        defined = [(f, f.linkage) for f in self._final_module.functions if not f.is_declaration]
        for function, _ in defined:
            function.linkage = "available_externally"  # for which LLVM emits no code
        super()._finalize_specific()
        for function, linkage in defined:
            function.linkage = linkage


class _Flags(Flags):  # type: ignore[misc]
    def values(self) -> Any:
        if "listed" not in self.__dict__:
            self.__dict__["listed"] = super().values()
        return self.__dict__["listed"]

    def __setattr__(self, name: str, value: Any) -> None:
        self.__dict__.pop("listed", None)
        super().__setattr__(name, value)


class _Typing:
    """Numba's typing context, with a memory for what each operator gives for each type."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if getattr(getattr(function, "typing_key", function), "__module__", None) == "_operator":
            return operator_type(self._context, function, *args)
        return self._context.resolve_function_type(function, args, keywords)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "orand_lowering", LeanLower


_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    _Lowering,
    typed_passes.NoPythonBackend,
)


class KernelCompiler(Compiler):  # type: ignore[misc]
    library: type[_Library] = _Library

    def define_pipelines(self) -> list[Any]:
        manager = PassManager("nopython")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]

    def compile_extra(self, func: Any) -> Any:
        self.state.flags = _Flags(self.state.flags)
        self.state.typingctx = _Typing(self.state.typingctx)
        self.state.library = self.library(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


class HelperCompiler(KernelCompiler):
    library = _LinkOnly
