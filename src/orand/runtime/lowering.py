"""Shorter LLVM code for what kernels mostly do. Importing this module imports Numba.

Numba writes every variable and every array that is indexed to the stack, and leaves it to LLVM to
take them off again, field by field. A kernel's state has hundreds of fields, so that was much of
the compile time. The code here means what Numba's does, and anything unusual is left to Numba.
"""

import functools
from collections import Counter
from typing import Any

from llvmlite import ir as llvm
from numba import types
from numba.core import analysis, cgutils, ir
from numba.core.lowering import Lower
from numba.extending import models, register_model

_WORD = llvm.IntType(64)
_ZERO = _WORD(0)
_DATA, _SHAPE = 4, 5  # fields of an array


def _read(builder: Any, address: Any) -> Any:
    """Load from an argument's memory, which never changes, and remember where that was."""
    value = builder.load(address)
    value.address = address
    return value


class _PassedByAddress(models.TupleModel):  # type: ignore[misc]
    """Numba would take a tuple apart at every call, down to each field of each array."""

    def get_argument_type(self) -> Any:
        return self.get_value_type().as_pointer()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return getattr(value, "address", None) or cgutils.alloca_once_value(builder, value)

    def from_argument(self, builder: Any, value: Any) -> Any:
        return _read(builder, value)


def _tuple_model(manager: Any, kind: Any) -> Any:
    is_ours = kind.instance_class.__module__.startswith("orand.")
    return (_PassedByAddress if is_ours else models.TupleModel)(manager, kind)


register_model(types.NamedTuple)(_tuple_model)


@functools.cache
def operator_type(typing: Any, operator: Any, *operands: Any) -> Any:
    """Return an operator's signature, for which Numba tries every overload anew at each use."""
    return typing.resolve_function_type(operator, operands, {})


class LeanLower(Lower):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        # A variable needs no stack if its one assignment is lowered, and run, before every use.
        found = analysis.compute_use_defs(self.blocks)
        dominators = analysis.compute_cfg_from_blocks(self.blocks).dominators()
        assignments = [
            (statement.target.name, label)
            for label, block in self.blocks.items()
            for statement in block.find_insts(ir.Assign)
        ]
        times = Counter(name for name, _ in assignments)
        home = {name: label for name, label in assignments if times[name] == 1}
        for label, names in found.usemap.items():
            for name in names & home.keys():
                if home[name] >= label or home[name] not in dominators.get(label, ()):
                    del home[name]
        self._singly_assigned_vars = set(home)
        self._fields: dict[tuple[Any, int], Any] = {}

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op == "getattr":
            owner = self.typeof(expression.value.name)
            address = getattr(self._blk_local_varmap.get(expression.value.name), "address", None)
            if address and expression.attr in getattr(owner, "fields", ()):
                place = owner.fields.index(expression.attr)
                return self.context.cast(
                    self.builder, self._field(address, place), owner[place], kind
                )
        return super().lower_expr(kind, expression)

    def _field(self, address: Any, place: int) -> Any:
        """Return a field of an argument, which is read once, when the function begins."""
        if (address, place) not in self._fields:
            with self.builder.goto_entry_block():
                inner = cgutils.gep_inbounds(self.builder, address, 0, place)
                self._fields[address, place] = _read(self.builder, inner)
        return self._fields[address, place]

    def lower_binop(self, kind: Any, expression: Any, operator: Any) -> Any:
        if operator.__name__.endswith("pow"):  # Numba has better code for a constant exponent
            return super().lower_binop(kind, expression, operator)
        call, typing = self.fndesc.calltypes[expression], self.context.typing_context
        operands = list(map(self._cast_var, (expression.lhs, expression.rhs), call.args))
        operator = typing.resolve_value_type(operator)
        code = self.context.get_function(operator, operator_type(typing, operator, *call.args))
        return self.context.cast(self.builder, code(self.builder, operands), call.return_type, kind)

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        entry = self._entry(array, index)
        if entry is None:
            return super().lower_getitem(kind, expression, array, index, call)
        loaded = self.context.unpack_value(self.builder, call.args[0].dtype, entry)
        return self.context.cast(self.builder, loaded, call.args[0].dtype, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        entry = self._entry(array, index)
        if entry is None:
            return super().lower_setitem(array, index, value, call)
        stored = self._cast_var(value, call.args[2])
        stored = self.context.cast(self.builder, stored, call.args[2], call.args[0].dtype)
        return self.context.pack_value(self.builder, call.args[0].dtype, stored, entry)

    def _entry(self, array: Any, index: Any) -> Any:
        """Return the address of one entry of a contiguous array, or None for any other indexing."""
        kind, by = self.typeof(array.name), self.typeof(index.name)
        is_tuple = isinstance(by, types.BaseTuple)
        parts = by.types if is_tuple else [by]
        if (
            self.context.enable_boundscheck
            or type(kind) is not types.Array
            or (kind.layout, kind.aligned, kind.ndim) != ("C", True, len(parts))
            or not all(isinstance(part, types.Integer) for part in parts)
        ):
            return None
        build, whole, indices = self.builder, self.loadvar(array.name), self.loadvar(index.name)
        offset = None
        for axis, part in enumerate(parts):
            at = build.extract_value(indices, axis) if is_tuple else indices
            at = self.context.cast(build, at, part, types.int64 if part.signed else types.uint64)
            length = build.extract_value(whole, [_SHAPE, axis])
            if part.signed:
                at = build.select(build.icmp_signed("<", at, _ZERO), build.add(at, length), at)
            offset = at if offset is None else build.add(build.mul(offset, length), at)
        return build.gep(build.extract_value(whole, _DATA), [offset], inbounds=True)
