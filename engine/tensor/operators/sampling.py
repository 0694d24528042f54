"""Random tensors, and random values written into existing ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import ml_dtypes
import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.layout import broadcast_shapes
from engine.tensor.arguments import mismatch, sizes_from
from engine.tensor.declare import operator
from engine.tensor.devices import placed
from engine.tensor.dtype_checks import FLOATS, require
from engine.tensor.dtypes import DType, bool_, default_dtype, int64
from engine.tensor.filling import as_leaf, checked_sizes
from engine.tensor.kernels import allocate, compute, live_values
from engine.tensor.memory_format import MemoryFormat, layout_like
from engine.tensor.operators.constructors import a_shape, device_like
from engine.tensor.operators.copies import overwritten
from engine.tensor.operators.scalar_arithmetic import zeroed
from engine.tensor.operators.underived import record_underived
from engine.tensor.randomness import (
    bernoulli_recipe,
    exponential_recipe,
    integer_recipe,
    next_rng,
    normal_recipe,
    paired,
    uniform_recipe,
)
from engine.tensor.samples import call
from engine.tensor.storage import Array, Recipe
from engine.tensor.tensor import Operand, Tensor
from engine.tensor.writing import (
    assign,
    assign_recipe,
    check_distinct_elements,
    check_writable,
    deferring,
    finish_write,
)


def _working_dtype(dtype: DType, count: int) -> DType:
    """With nothing to draw, most of PyTorch's samplers do not look at the dtype."""
    return dtype if count else default_dtype()


def _precision(dtype: DType) -> int:
    return int(ml_dtypes.finfo(dtype.numpy).nmant) + 1


def _uniform(dtype: DType, generator: Any, low: float = 0, high: float = 1) -> Recipe:
    if dtype.is_complex:
        return paired(_uniform(dtype.to_real(), generator, low, high))
    require(FLOATS, "check_uniform_bounds", dtype)
    if low > high:
        raise RuntimeError(f"uniform_ expects to return a [from, to) range, but found from={low} > to={high}")
    return uniform_recipe(low, high, generator, _precision(dtype))


def _normal(dtype: DType, generator: Any, mean: float = 0, std: float = 1) -> Recipe:
    if std < 0:
        raise RuntimeError(f"normal expects std >= 0.0, but found std {std}")
    if dtype.is_complex:  # the two parts share the variance
        return paired(normal_recipe(mean, std * 0.5**0.5, generator))
    require(FLOATS, "normal_kernel_cpu", dtype)
    return normal_recipe(mean, std, generator)


def _integers(dtype: DType, generator: Any, low: int, high: int) -> Recipe:
    if low >= high:
        raise RuntimeError(f"random_ expects 'from' to be less than 'to', but got from={low} >= to={high}")
    if not dtype.is_floating_point and high - 1 > _largest_whole(dtype):
        raise RuntimeError(f"to - 1 is out of bounds for {dtype.c_name}")
    return integer_recipe(low, high, generator)


def _largest_whole(dtype: DType) -> int:
    if dtype.is_floating_point:
        return int(2 ** _precision(dtype))
    return 1 if dtype is bool_ else int(np.iinfo(dtype.numpy).max)


def _declare_distribution(name: str, recipe: Callable[[DType, Any], Recipe], what: str) -> None:
    def of_shape(
        *sizes: Any,
        size: Any = None,
        generator: Any = None,
        dtype: DType | None = None,
        device: Any = None,
        requires_grad: bool = False,
    ) -> Tensor:
        shape, dtype = checked_sizes(name, sizes_from(name, sizes, size)), dtype or default_dtype()
        values = recipe(_working_dtype(dtype, prod(shape) or name == "rand"), generator)
        return as_leaf(allocate(shape, dtype, placed(device), values), requires_grad)

    def like(
        input: Tensor,
        *,
        generator: Any = None,
        dtype: DType | None = None,
        device: Any = None,
        requires_grad: bool = False,
        memory_format: MemoryFormat | None = None,
    ) -> Tensor:
        layout, dtype = layout_like(input._layout, memory_format), dtype or input._dtype
        values = recipe(_working_dtype(dtype, layout.numel or name == "rand"), generator)
        return as_leaf(allocate(layout, dtype, device_like(input, device), values), requires_grad)

    of_shape.__doc__ = f"A contiguous tensor of {what}."
    like.__doc__ = f"A tensor of {what}, with its dims in the same stride order as the input's."
    operator(name, method=False, sample=a_shape, random=True)(of_shape)
    operator(f"{name}_like", method=False, random=True)(like)


_declare_distribution("rand", _uniform, "uniform values from 0 up to 1")
_declare_distribution("randn", _normal, "standard normal values")


def _bounds(name: str, given: Sequence[Any], low: int | None, high: int | None) -> tuple[int, int]:
    bounds = [*given, *[bound for bound in (low, high) if bound is not None]]
    if len(bounds) not in (1, 2) or not all(hasattr(bound, "__index__") for bound in bounds):
        raise mismatch(name, ": give whole numbers, as `high` or as `low, high`, and the size as a tuple")
    return (0, int(bounds[0])) if len(bounds) == 1 else (int(bounds[0]), int(bounds[1]))


@operator(method=False, sample=lambda draw: call(*draw.choice((5,), (2, 9)), draw.shape), random=True)
def randint(
    *args: Any,
    low: int | None = None,
    high: int | None = None,
    size: Any = None,
    generator: Any = None,
    dtype: DType | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Whole numbers from `low` up to, but not including, `high`."""
    if size is None and args:
        args, size = args[:-1], args[-1]
    if not isinstance(size, tuple | list):
        raise mismatch("randint", ": argument 'size' must be tuple of ints")
    shape, dtype = checked_sizes("randint", sizes_from("randint", (), size)), dtype or int64
    recipe = _integers(dtype, generator, *_bounds("randint", args, low, high))
    return as_leaf(allocate(shape, dtype, placed(device), recipe), requires_grad)


@operator(method=False, sample=lambda draw: call(draw.x, 2), random=True)
def randint_like(
    input: Tensor,
    *bounds: Any,
    low: int | None = None,
    high: int | None = None,
    dtype: DType | None = None,
    device: Any = None,
    requires_grad: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """`randint` with the input's shape, dtype and stride order."""
    layout, dtype = layout_like(input._layout, memory_format), dtype or input._dtype
    recipe = _integers(dtype, None, *_bounds("randint_like", bounds, low, high))
    return as_leaf(allocate(layout, dtype, device_like(input, device), recipe), requires_grad)


@operator(method=False, sample=lambda draw: call(draw.integer(0, 4)), random=True)
def randperm(
    n: int, *, generator: Any = None, dtype: DType | None = None, device: Any = None, requires_grad: bool = False
) -> Tensor:
    """The numbers below `n`, shuffled."""
    if n < 0:
        raise RuntimeError(f"n must be non-negative, got {n}")
    rng = next_rng(generator)
    return as_leaf(compute(lambda: rng.permutation(n), (), (n,), dtype or int64, device=placed(device)), requires_grad)


def _refill(input: Tensor, node: Any, recipe: Recipe) -> Tensor:
    check_writable(input)
    check_distinct_elements(input)
    return finish_write(input, node(input), lambda: assign_recipe(input, recipe))


_NODES = {name: overwritten(f"{name}Backward0") for name in ("Uniform", "Normal", "Exponential")}
_NODES["Bernoulli"] = overwritten("BernoulliBackward2")
_BY_NUMBER_OF_BOUNDS = [overwritten(f"RandomBackward{number}") for number in (2, 1, 0)]


@operator(effect="write", modules=(), random=True)
def uniform_(input: Tensor, a: float = 0, to: float = 1, *, generator: Any = None) -> Tensor:
    """Fills with uniform values."""
    return _refill(input, _NODES["Uniform"], _uniform(input._dtype, generator, a, to))


@operator(effect="write", modules=(), random=True)
def normal_(input: Tensor, mean: float = 0, std: float = 1, *, generator: Any = None) -> Tensor:
    """Fills with normal values."""
    return _refill(input, _NODES["Normal"], _normal(_working_dtype(input._dtype, input.numel()), generator, mean, std))


@operator(effect="write", modules=(), random=True)
def exponential_(input: Tensor, lambd: float = 1, *, generator: Any = None) -> Tensor:
    """Fills with exponentially distributed values."""
    check_writable(input)
    check_distinct_elements(input)
    if not _working_dtype(input._dtype, input.numel()).is_floating_point:
        raise RuntimeError("Exponential distribution is a continuous probability distribution: it needs a float dtype")
    return _refill(input, _NODES["Exponential"], exponential_recipe(lambd, generator))


@operator(effect="write", modules=(), sample=lambda draw: call(draw.x, 0, 2), random=True)
def random_(input: Tensor, a: int | None = None, to: int | None = None, *, generator: Any = None) -> Tensor:
    """Fills with whole numbers below a bound, or between two."""
    low, high = (0, _largest_whole(input._dtype)) if a is None and to is None else _bounds("random_", (), a, to)
    return _refill(
        input, _BY_NUMBER_OF_BOUNDS[(a is not None) + (to is not None)], _integers(input._dtype, generator, low, high)
    )


def _check_chance(p: float) -> float:
    if not 0 <= p <= 1:
        raise RuntimeError(f"bernoulli_ expects p to be in [0, 1], but got p={p}")
    return p


@operator(effect="write", modules=(), random=True)
def bernoulli_(input: Tensor, p: Operand = 0.5, *, generator: Any = None) -> Tensor:
    """Fills with ones, each with chance `p`, and zeros."""
    if not isinstance(p, Tensor):
        return _refill(input, _NODES["Bernoulli"], bernoulli_recipe(_check_chance(p), generator))
    check_writable(input)
    drawn, _ = deferring(bernoulli, p.detach().expand(input.shape), generator=generator)
    return finish_write(input, _NODES["Bernoulli"](input), lambda: assign(input, drawn))


def _no_gradient(grad: Tensor, needs: Needs) -> Any:
    return [grad._zeros_like() for _ in needs]


bernoulli_backward = derivative("BernoulliBackward0")(_no_gradient)
_NORMAL_NODES = {
    kinds: derivative(f"NormalBackward{number}")(lambda grad, needs: [zeroed(grad.shape, grad) for _ in needs])
    for number, kinds in enumerate([(True, False), (False, True), (True, True)], 1)
}


@operator(sample=lambda draw: call(draw.x, 0.5), random=True)
def bernoulli(input: Tensor, p: float | None = None, *, generator: Any = None) -> Tensor:
    """Ones and zeros, with the input, or `p`, giving the chance of each one."""
    shape = input._layout.shape
    if p is not None:
        result = allocate(shape, input._dtype, input.device, bernoulli_recipe(_check_chance(p), generator))
        return record_underived("bernoulli", result, (input,))
    require(FLOATS, "bernoulli_tensor_cpu_p_", input._dtype)
    rng = next_rng(generator)

    def kernel(chances: Array) -> Array:
        if not ((chances >= 0) & (chances <= 1)).all():
            raise RuntimeError("Expected p_in >= 0 && p_in <= 1 to be true, but a probability lies outside 0 to 1")
        return np.asarray(rng.random(shape) < chances)

    return bernoulli_backward.record(compute(kernel, [input], shape, input._dtype), (input,))


@operator(method=False, sample=lambda draw: draw.choice(call(draw.x, 1.0), call(0, 1, draw.shape)), random=True)
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Any = None,
    dtype: DType | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """Normal values, with numbers or tensors for the mean and the standard deviation."""
    if not isinstance(mean, Tensor) and not isinstance(std, Tensor):
        if size is None:
            raise mismatch("normal", ": with two numbers it needs a size")
        dtype = dtype or default_dtype()
        return as_leaf(allocate(size, dtype, placed(device), _normal(dtype, generator, mean, std)), requires_grad)
    tensors = [operand for operand in (mean, std) if isinstance(operand, Tensor)]
    spread = live_values(std) if isinstance(std, Tensor) else np.asarray(std)
    if spread is not None and (spread < 0).any():
        raise RuntimeError("normal expects all elements of std >= 0.0")
    shape, rng = broadcast_shapes(*[tensor.shape for tensor in tensors]), next_rng(generator)
    dtype = tensors[0]._dtype
    require(FLOATS, "normal_kernel_cpu", _working_dtype(dtype, prod(shape)))
    result = compute(lambda centre, scale: centre + scale * rng.standard_normal(shape), [mean, std], shape, dtype)
    return _NORMAL_NODES[isinstance(mean, Tensor), isinstance(std, Tensor)].record(result, tensors)


@operator(sample=None, random=True)
def multinomial(input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None) -> Tensor:
    """Indices drawn from each row, in proportion to its weights."""
    if input.ndim not in (1, 2):
        raise RuntimeError("prob_dist must be 1 or 2 dim")
    if not input._dtype.is_floating_point:
        raise RuntimeError(f"multinomial only supports floating-point dtypes for input, got: {input._dtype.label}")
    if num_samples <= 0:
        raise RuntimeError("cannot sample n_sample <= 0 samples")
    if num_samples > input.shape[-1] and not replacement:
        raise RuntimeError("cannot sample n_sample > prob_dist.size(-1) samples without replacement")
    rng = next_rng(generator)

    def kernel(weights: Array) -> Array:
        if not (np.isfinite(weights) & (weights >= 0)).all():
            raise RuntimeError("probability tensor contains either `inf`, `nan` or element < 0")
        if not weights.sum(-1).all():
            raise RuntimeError("invalid multinomial distribution (sum of probabilities <= 0)")
        if not replacement:  # a race of exponential clocks, each running at its weight
            return np.argsort(rng.exponential(size=weights.shape) / weights)[..., :num_samples]
        rows = np.atleast_2d(weights).astype(np.float64)
        return np.array([rng.choice(len(row), num_samples, p=row / row.sum()) for row in rows])

    return compute(kernel, [input], (*input.shape[:-1], num_samples), int64, work=16 * input.numel())
