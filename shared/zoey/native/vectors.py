"""The numba type of a vector of 16 lanes, and Python's operators on it. Kernels use it through `lanes`."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
INT32 = ir.IntType(32)


class LanesType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


def kind_of(dtype: Any) -> int:
    """Which of three instructions suits a type: 0 for floats, 1 for signed integers, 2 for unsigned ones and masks."""
    return 0 if isinstance(dtype, types.Float) else 1 if getattr(dtype, "signed", False) else 2


def shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(order)), order))


def broadcast(context: Any, builder: Any, value: Any, given: Any, lanes: LanesType) -> Any:
    if isinstance(given, LanesType):
        return value
    blank = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, given, lanes.dtype)
    return shuffle(builder, builder.insert_element(blank, scalar, INT32(0)), blank, [0] * LANES)


def common(*operands: Any) -> LanesType | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = {operand for operand in operands if not isinstance(operand, types.Number | types.Boolean)}
    lanes = vectors.pop() if len(vectors) == 1 else None
    return lanes if isinstance(lanes, LanesType) else None


def _define(operation: Any, emit: Callable[[Any, int, Any, Any], Any], gives_mask: bool = False) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            lanes = common(left, right)
            return LanesType(types.boolean) if lanes and gives_mask else lanes

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes: Any = common(*signature.args)
        left, right = (broadcast(context, builder, *pair, lanes) for pair in zip(values, signature.args, strict=True))
        return emit(builder, kind_of(lanes.dtype), left, right)

    for operands in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
        lower_builtin(operation, *operands)(lower)


def instruction(*names: str) -> Callable[[Any, int, Any, Any], Any]:
    return lambda builder, kind, left, right: getattr(builder, names[kind])(left, right)


def comparison(sign: str) -> Callable[[Any, int, Any, Any], Any]:
    names = ("fcmp_ordered", "icmp_signed", "icmp_unsigned")
    return lambda builder, kind, left, right: getattr(builder, names[kind])(sign, left, right)


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "xor": ("", "xor", "xor"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    _define(getattr(operator, f"__{_name}__"), instruction(*_instructions))
    _define(getattr(operator, f"__i{_name}__"), instruction(*_instructions))
for _name, _sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define(getattr(operator, _name), comparison(_sign), gives_mask=True)
