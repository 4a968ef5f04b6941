"""A 16-lane SIMD vector type for compiled code.

A vector behaves like a NumPy array of length `LANE_COUNT`, and under NUMBA_DISABLE_JIT
it is one. In compiled code it stays in the processor's vector registers. Code written
with vectors has no inner loops for LLVM to analyse, so it compiles and runs faster. A
scalar operand is broadcast to every lane.

Each intrinsic below receives the numba types of its arguments, and returns a signature
and a function that generates the LLVM IR.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir

from . import Floats
from .jit import HAS_FMA, cgutils, define_intrinsic, extending, inline_in_numba, types

LANE_COUNT = 16
type Vector = Any  # LANE_COUNT floats, integers or booleans
type _NumbaType = Any
type _Emitter = Callable[..., ir.Value]  # (builder, *operands) -> result
_VELTKAMP_FACTOR = 2.0**27 + 1
_INT32 = ir.IntType(32)
_SHUFFLE_MASK_TYPE = ir.VectorType(_INT32, LANE_COUNT)


def round_up_to_lanes(length: int) -> int:
    """Return the smallest multiple of LANE_COUNT that is at least ``length``."""
    return length + -length % LANE_COUNT


def allocate_aligned(*shape: int) -> Floats:
    """Return an uninitialised array that is aligned to a 64-byte cache line.

    Vector loads and stores that cross a cache line are slow.
    """
    element_count = math.prod(shape)
    buffer = np.empty(element_count + 8)
    start = -buffer.__array_interface__["data"][0] % 64 // 8
    return buffer[start : start + element_count].reshape(shape)


def pad_to_lanes(values: Floats) -> Floats:
    """Return a copy with its last axis edge-padded to a multiple of LANE_COUNT."""
    *outer_shape, length = values.shape
    padded = np.empty((*outer_shape, round_up_to_lanes(length)))
    padded[..., :length] = values
    padded[..., length:] = values[..., -1:]
    return padded


class _VectorType(types.Type):
    """The numba type of a vector with elements of type ``dtype``."""

    def __init__(self, dtype: _NumbaType) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    """The data model that represents `_VectorType` as an LLVM vector."""

    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, LANE_COUNT))


_FLOAT_VECTOR = _VectorType(types.float64)
_INT_VECTOR = _VectorType(types.int64)
_BOOL_VECTOR = _VectorType(types.boolean)


def _cast_operand(
    context: Any,
    builder: ir.IRBuilder,
    value: ir.Value,
    from_type: _NumbaType,
    to_type: _NumbaType,
) -> ir.Value:
    """Cast or broadcast a scalar ``value`` to ``to_type``; leave a vector unchanged."""
    if isinstance(from_type, _VectorType):
        return value
    if not isinstance(to_type, _VectorType):
        return context.cast(builder, value, from_type, to_type)
    scalar = context.cast(builder, value, from_type, to_type.dtype)
    undefined = context.get_value_type(to_type)(ir.Undefined)
    first_lane = builder.insert_element(undefined, scalar, _INT32(0))
    return builder.shuffle_vector(first_lane, undefined, _SHUFFLE_MASK_TYPE(None))


def _make_codegen(
    emit: _Emitter, operand_type: _NumbaType = _FLOAT_VECTOR
) -> Callable[..., Any]:
    """Return a code generator that calls ``emit`` on operands of ``operand_type``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = [
            _cast_operand(context, builder, value, from_type, operand_type)
            for value, from_type in zip(arguments, signature.args)
        ]
        return emit(builder, *operands)

    return generate


def _register_operator(
    function: Callable[..., Any],
    emit: _Emitter,
    vector_type: _VectorType = _FLOAT_VECTOR,
    result_type: _VectorType | None = None,
) -> None:
    """Overload a binary operator for two vectors, and for a vector and a scalar."""

    def infer_type(a: _NumbaType, b: _NumbaType) -> _NumbaType:
        return (result_type or vector_type) if vector_type in (a, b) else None

    extending.type_callable(function)(lambda _: infer_type)
    generate = _make_codegen(emit, vector_type)
    extending.lower_builtin(function, vector_type, vector_type)(generate)
    extending.lower_builtin(function, vector_type, types.Number)(generate)
    extending.lower_builtin(function, types.Number, vector_type)(generate)


def _register_comparison(
    function: Callable[..., Any], symbol: str, vector_type: _VectorType = _FLOAT_VECTOR
) -> None:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        if vector_type is _INT_VECTOR:
            return builder.icmp_signed(symbol, a, b)
        return builder.fcmp_ordered(symbol, a, b)

    _register_operator(function, emit, vector_type, result_type=_BOOL_VECTOR)


_register_operator(operator.add, ir.IRBuilder.fadd)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)
_register_operator(operator.and_, ir.IRBuilder.and_, _INT_VECTOR)
_register_operator(operator.or_, ir.IRBuilder.or_, _INT_VECTOR)
_register_operator(operator.lshift, ir.IRBuilder.shl, _INT_VECTOR)
_register_comparison(operator.le, "<=")
_register_comparison(operator.gt, ">")
_register_comparison(operator.eq, "==")
_register_comparison(operator.eq, "==", _INT_VECTOR)


def _bind_llvm_function(name: str, *argument_types: _NumbaType) -> Any:
    """Return the signature and code generator of a call to ``llvm.<name>``.

    The call is vectorised if any argument is a vector, and is scalar otherwise.
    """
    is_vector = _FLOAT_VECTOR in argument_types
    float_type = _FLOAT_VECTOR if is_vector else types.float64
    suffix = f"v{LANE_COUNT}f64" if is_vector else "f64"

    def emit(builder: Any, *operands: Any) -> Any:
        llvm_type = operands[0].type
        function_type = ir.FunctionType(llvm_type, [llvm_type] * len(operands))
        function = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.{name}.{suffix}"
        )
        return builder.call(function, operands)

    return float_type(*argument_types), _make_codegen(emit, float_type)


@define_intrinsic(partial(np.full, LANE_COUNT, dtype=float))
def broadcast(typing_context: Any, scalar: Any) -> Any:
    """Return a float vector with ``scalar`` in every lane."""
    return _FLOAT_VECTOR(scalar), _make_codegen(lambda _, vector: vector)


@define_intrinsic(np.sqrt)
def sqrt(typing_context: Any, vector: Any) -> Any:
    """Return the square root of each lane."""
    return _bind_llvm_function("sqrt", vector)


@define_intrinsic(np.abs)
def absolute(typing_context: Any, vector: Any) -> Any:
    """Return the absolute value of each lane."""
    return _bind_llvm_function("fabs", vector)


@define_intrinsic(lambda a, b, c: a * b + c)
def multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a * b + c for vectors or scalars, fused if the processor has FMA."""
    return _bind_llvm_function("fmuladd", a, b, c)


@extending.intrinsic
def _multiply_add_fused(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    return _bind_llvm_function("fma", a, b, c)


@inline_in_numba
def _split_significand(value: Vector) -> tuple[Vector, Vector]:
    """Return Veltkamp's two parts of at most 26 bits, whose products are exact."""
    scaled = value * _VELTKAMP_FACTOR
    high = scaled - (scaled - value)
    return high, value - high


@inline_in_numba
def _compute_error_by_splitting(a: Vector, b: Vector, product: Vector) -> Vector:
    a_high, a_low = _split_significand(a)
    b_high, b_low = _split_significand(b)
    return a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low


@inline_in_numba
def _compute_error_by_fma(a: Vector, b: Vector, product: Vector) -> Vector:
    return _multiply_add_fused(a, b, 0.0 - product)


# Returns the exact rounding error of ``product = a * b``. Without an FMA instruction,
# llvm.fma becomes a library call, which is far slower than Dekker's splitting.
compute_product_error = (
    _compute_error_by_fma if HAS_FMA else _compute_error_by_splitting
)


@define_intrinsic(np.where)
def select(typing_context: Any, mask: Any, a: Any, b: Any) -> Any:
    """Return a in the lanes where ``mask`` is true, and b in the others."""
    return _FLOAT_VECTOR(mask, a, b), _make_codegen(ir.IRBuilder.select)


@define_intrinsic(lambda a, b: (np.minimum(a, b), np.maximum(a, b)))
def sort_pair(typing_context: Any, a: Any, b: Any) -> Any:
    """Return the lane-wise minimum and maximum of a and b, which must not be NaN."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        extremes = [
            builder.select(builder.fcmp_ordered(symbol, a, b), a, b) for symbol in "<>"
        ]
        return cgutils.pack_array(builder, extremes)

    return types.UniTuple(_FLOAT_VECTOR, 2)(a, b), _make_codegen(emit)


@define_intrinsic(np.sum)
def sum_lanes(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes, by pairwise reduction."""

    def emit(builder: Any, sums: Any) -> Any:
        stride = LANE_COUNT
        while stride := stride // 2:
            mask = _SHUFFLE_MASK_TYPE([lane ^ stride for lane in range(LANE_COUNT)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, mask))
        return builder.extract_element(sums, _INT32(0))

    return types.float64(vector), _make_codegen(emit)


def _make_bitcast_codegen(element_type: ir.Type) -> Callable[..., Any]:
    llvm_type = ir.VectorType(element_type, LANE_COUNT)
    return _make_codegen(partial(ir.IRBuilder.bitcast, typ=llvm_type))


@define_intrinsic(lambda vector: vector.view(np.int64))
def to_bits(typing_context: Any, vector: Any) -> Any:
    """Reinterpret a float vector as 64-bit integers."""
    return _INT_VECTOR(vector), _make_bitcast_codegen(ir.IntType(64))


@define_intrinsic(lambda vector: vector.view(float))
def from_bits(typing_context: Any, vector: Any) -> Any:
    """Reinterpret an integer vector as floats."""
    return _FLOAT_VECTOR(vector), _make_bitcast_codegen(ir.DoubleType())


def _slice_from(array: Floats, index: int | tuple[int, ...]) -> Floats:
    """Return the view that starts at ``array[index]`` and runs along the last axis."""
    indices = np.atleast_1d(index).astype(int)
    *outer_indices, start = np.pad(indices, (0, array.ndim - len(indices)))
    return array[*outer_indices, start:]


def _emit_pointer(
    context: Any, builder: Any, signature: Any, arguments: Any, length: int = LANE_COUNT
) -> ir.Value:
    """Emit the address of ``array[index]``, where these are the first two arguments.

    Omitted trailing indices are 0. Bounds checking covers ``length`` elements.
    """
    array_type, index_type = signature.args[:2]
    assert array_type.layout == "C"
    typed_indices = (
        zip(cgutils.unpack_tuple(builder, arguments[1]), index_type)
        if isinstance(index_type, types.BaseTuple)
        else [(arguments[1], index_type)]
    )
    indices = [context.cast(builder, *pair, types.intp) for pair in typed_indices]
    indices += [cgutils.intp_t(0)] * (array_type.ndim - len(indices))
    array = context.make_array(array_type)(context, builder, arguments[0])
    get_pointer = partial(cgutils.get_item_pointer, context, builder, array_type, array)
    if context.enable_boundscheck:
        last_index = builder.add(indices[-1], cgutils.intp_t(length - 1))
        get_pointer([*indices[:-1], last_index], boundscheck=True)
    # numba's pointer is typed, and llvmlite omits a bitcast to an opaque pointer, so
    # convert through an integer. LLVM optimises both conversions away.
    address = builder.ptrtoint(get_pointer(indices), cgutils.intp_t)
    return builder.inttoptr(address, ir.PointerType())


@define_intrinsic(lambda array, index: _slice_from(array, index)[range(LANE_COUNT)])
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at ``array[index]`` in a C-contiguous array.

    ``index`` is an integer or a tuple, and omitted trailing indices are 0.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments)
        llvm_type = context.get_value_type(signature.return_type)
        return builder.load(pointer, align=8, typ=llvm_type)

    return _VectorType(array.dtype)(array, index), generate


@define_intrinsic(
    lambda array, index, value: _slice_from(array, index).put(range(LANE_COUNT), value)
)
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector, or a broadcast scalar, to the elements that `load` would read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _emit_pointer(context, builder, signature, arguments)
        vector = _cast_operand(
            context, builder, arguments[2], signature.args[2], _FLOAT_VECTOR
        )
        builder.store(vector, pointer, align=8)
        return context.get_dummy_value()

    return types.void(array, index, value), generate


@define_intrinsic(lambda array, row, columns: array[row, columns])
def gather(typing_context: Any, array: Any, row: Any, columns: Any) -> Any:
    """Return ``array[row, columns]`` for an integer vector ``columns``."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        row_pointer = _emit_pointer(context, builder, signature, arguments, length=1)
        vector = context.get_value_type(_FLOAT_VECTOR)(ir.Undefined)
        for lane in map(_INT32, range(LANE_COUNT)):
            column = builder.extract_element(arguments[2], lane)
            pointer = builder.gep(row_pointer, [column], source_etype=ir.DoubleType())
            element = builder.load(pointer, typ=ir.DoubleType())
            vector = builder.insert_element(vector, element, lane)
        return vector

    return _FLOAT_VECTOR(array, row, columns), generate
