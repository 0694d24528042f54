"""Convolution and its transpose.

Both come from one sum of products over three tensors: an image, a kernel and a response. Given any two, the third is
that sum's derivative, so the same three routines give the forward pass and gradients of every order.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from engine.autograd.derivatives import Needs, derivative
from engine.layout import Layout, Shape, channels_last_layout, fresh_layout
from engine.layout.ordering import suggests_channels_last
from engine.tensor.arguments import Dims
from engine.tensor.dtypes import float32, int64
from engine.tensor.kernels import compute
from engine.tensor.operators.neural.declaring import functional, require_floating
from engine.tensor.operators.neural.fusion import fused_derivative
from engine.tensor.operators.neural.windows import Window, per_dim, spread_over
from engine.tensor.operators.padding import constant_pad_nd
from engine.tensor.samples import Call, Draw, call
from engine.tensor.storage import Array
from engine.tensor.tensor import Tensor

IMAGE, KERNEL, RESPONSE = range(3)


class Geometry(NamedTuple):
    window: Window
    groups: int
    shapes: tuple[Shape, Shape, Shape]
    """Of the image, the kernel and the response."""
    channels_last: bool

    def solve(self, wanted: int, known: dict[int, Tensor], bias: Tensor | None = None) -> Tensor:
        first, second = (known[role] for role in sorted(known))

        def kernel(first: Array, second: Array, bias: Array | None) -> Array:
            found = (self._image, self._kernel, self._response)[wanted](first, second).reshape(self.shapes[wanted])
            return found if bias is None else found + bias.reshape(-1, *[1] * len(self.window.kernel))

        image, weights, response = self.shapes
        layout = (channels_last_layout if self.channels_last else fresh_layout)(self.shapes[wanted])
        # Each place in the kernel costs a pass over both arrays, a product, and the Python around them.
        work = prod(weights[2:]) * (prod(response) * (8 + weights[1]) // 8 + prod(image[:2]) * prod(response[2:]) + 500)
        return compute(kernel, (first, second, bias), layout, first._dtype, work=work)

    def _rows(self, array: Array) -> Array:
        """As (batch, group, channel, position)."""
        return array.reshape(array.shape[0], self.groups, array.shape[1] // self.groups, prod(array.shape[2:]))

    def _blocks(self, weights: Array) -> Array:
        """As (group, response channel, image channel)."""
        return weights.reshape(self.groups, -1, weights.shape[1])

    def _taps(self) -> Any:
        return self.window.taps(self.shapes[RESPONSE][2:])

    def _response(self, image: Array, weights: Array) -> Any:
        padded = self.window.pad(image)
        return sum(self._blocks(weights[place]) @ self._rows(padded[met]) for place, met in self._taps())

    def _image(self, weights: Array, response: Array) -> Array:
        shape, rows = self.shapes[IMAGE], self._rows(response)
        padded = np.zeros((*shape[:2], *self.window.padded(shape[2:])), response.dtype)
        for place, met in self._taps():
            padded[met] += (self._blocks(weights[place]).mT @ rows).reshape(padded[met].shape)
        return self.window.crop(padded)

    def _kernel(self, image: Array, response: Array) -> Array:
        padded, rows, weights = self.window.pad(image), self._rows(response), np.empty(self.shapes[KERNEL], image.dtype)
        for place, met in self._taps():
            weights[place] = sum(
                map(np.matmul, rows, self._rows(padded[met]).mT), np.zeros_like(self._blocks(weights[place]))
            ).reshape(weights.shape[:2])
        return weights


def _gradients(geometry: Geometry, tensors: dict[int, Tensor], roles: Sequence[int], needs: Needs) -> list[Any]:
    grads: list[Any] = [None] * len(roles)
    for position, role in enumerate(roles):
        if needs[position]:
            known = {other: tensor for other, tensor in tensors.items() if other != role}
            operands = list(known.values())
            grads[position] = gradient_backward.record(
                geometry.solve(role, known), operands, operands=operands, geometry=geometry, roles=(*known, role)
            )
    return grads


@derivative("ConvolutionBackwardBackward0")
def gradient_backward(grad: Tensor, needs: Needs, operands: list[Tensor], geometry: Geometry, roles: Shape) -> Any:
    return _gradients(geometry, dict(zip(roles, (*operands, grad), strict=True)), roles[:2], needs)


@fused_derivative("ConvolutionBackward0", ["input", "weight"])
def convolution_backward(
    grad: Tensor, needs: Needs, input: Tensor, weight: Tensor, geometry: Geometry, transposed: bool
) -> Any:
    roles = (RESPONSE, KERNEL, IMAGE) if transposed else (IMAGE, KERNEL, RESPONSE)
    grads = _gradients(geometry, dict(zip(roles, (input, weight, grad), strict=True)), roles[:2], needs)
    return *grads, grad.sum([0, *range(2, grad.ndim)]) if needs[2] else None


def margins(padding: Any, kernel: Sequence[int], dilation: Sequence[int]) -> list[tuple[int, int]]:
    """What is added before and after each dim. For "same", an odd element goes after."""
    if not isinstance(padding, str):
        return [(margin, margin) for margin in padding]
    if padding not in ("same", "valid"):
        raise RuntimeError(f"Invalid padding string: '{padding}'")
    totals = [gap * (size - 1) * (padding == "same") for size, gap in zip(kernel, dilation, strict=True)]
    return [(total // 2, total - total // 2) for total in totals]


def _uses_onednn(input: Tensor, window: Window, groups: int) -> bool:
    """PyTorch leaves small or unusual convolutions to its own loops."""
    rows, columns = (1, *window.kernel)[-2:]
    plain_product = (rows, columns) == (1, 1) and {*window.stride, *window.dilation} == {1} and input.size(0) < 16
    large = groups > 1 or min(rows, columns) > 3 or input.size(0) > 1 or prod(input.shape[:4]) > 20480
    return input._dtype is float32 and large and not plain_product


def _is_channels_last(input: Tensor, weight: Tensor, window: Window, groups: int) -> bool:
    layouts = [input._layout, weight._layout]
    if input.ndim == 3:  # PyTorch makes the input contiguous and gives both a height of 1
        layouts = [layouts[0] if input.is_contiguous() else fresh_layout(input.shape), layouts[1]]
        layouts = [Layout((n, c, 1, w), (a, b, w * step, step)) for (n, c, w), (a, b, step), _ in layouts]
    return any(map(suggests_channels_last, layouts)) and (input.ndim < 5 or _uses_onednn(input, window, groups))


def _check_operands(
    input: Tensor, weight: Tensor, bias: Tensor | None, window: Window, groups: int, transposed: bool
) -> None:
    given = f"Given {'transposed=1' if transposed else f'groups={groups}'}, weight of size {list(weight.shape)}"
    if groups <= 0:
        raise RuntimeError("non-positive groups is not supported")
    if weight.size(0) % groups:
        raise RuntimeError(
            f"Given groups={groups}, expected weight to be divisible by that in dim 0: {list(weight.shape)}"
        )
    taken, made = (weight.size(1) * groups, weight.size(0))[:: -1 if transposed else 1]
    if input.size(1) != taken:
        raise RuntimeError(f"{given}, expected input{list(input.shape)} to have {taken} channels, not {input.size(1)}")
    if bias is not None and bias.shape != (made,):
        raise RuntimeError(
            f"Given weight of size {list(weight.shape)}, expected bias of size [{made}], not {list(bias.shape)}"
        )
    if bias is not None and bias._dtype is not input._dtype:
        raise RuntimeError(
            f"Input type ({input._dtype.c_name}) and bias type ({bias._dtype.c_name}) should be the same"
        )
    if weight._dtype is not input._dtype and _uses_onednn(input, window, groups):
        raise RuntimeError(f"Input type ({input.type()}) and weight type ({weight.type()}) should be the same")
    if transposed and input._dtype is not int64:
        require_floating(input, f"slow_conv_transpose{max(input.ndim - 2, 2)}d_out_cpu")
    if weight._dtype is not input._dtype:
        raise RuntimeError(f"expected scalar type {input._dtype.label} but found {weight._dtype.label}")


def _result_sizes(window: Window, sizes: Shape, output_padding: Shape | None) -> Shape:
    if min(window.stride) <= 0:
        raise RuntimeError("non-positive stride is not supported")
    if min(window.padding) < 0:
        raise RuntimeError("negative padding is not supported")
    if min(window.dilation) <= 0:
        raise RuntimeError("dilation should be greater than zero")
    if output_padding is None:
        if min(counts := window.counts(sizes)) <= 0:
            padded, reach = (" x ".join(map(str, shape)) for shape in (window.padded(sizes), window.reach))
            raise RuntimeError(
                f"Calculated padded input size per channel: ({padded}). The kernel, ({reach}), does not fit"
            )
        return counts
    if any(
        extra >= max(step, gap) for extra, step, gap in zip(output_padding, window.stride, window.dilation, strict=True)
    ):
        raise RuntimeError("output padding must be smaller than either stride or dilation")
    dims = zip(sizes, window.stride, window.padding, window.reach, output_padding, strict=True)
    grown = tuple((size - 1) * step - 2 * margin + reach + extra for size, step, margin, reach, extra in dims)
    if min(grown) <= 0:
        raise RuntimeError(f"Given input size per channel: {list(sizes)}. The output would have size {list(grown)}")
    return grown


def _convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    output_padding: Any = None,
) -> Tensor:
    transposed = output_padding is not None
    if input.ndim == rank + 1:
        return _convolve(
            rank, input.unsqueeze(0), weight, bias, stride, padding, dilation, groups, output_padding
        ).squeeze(0)
    if input.ndim != rank + 2:
        name = f"conv{'_transpose' * transposed}{rank}d"
        raise RuntimeError(
            f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to {name}, not {list(input.shape)}"
        )
    if weight.ndim < 3:
        raise RuntimeError("weight should have at least three dimensions")
    stride, dilation = (
        spread_over(per_dim(option, rank), weight.ndim - 2, name)
        for option, name in [(stride, "stride"), (dilation, "dilation")]
    )
    if weight.ndim != input.ndim:
        raise RuntimeError(
            f"Expected {weight.ndim}-dimensional input for {weight.ndim}-dimensional weight {list(weight.shape)}"
        )
    if isinstance(padding, str):
        if padding == "same" and set(stride) != {1}:
            raise RuntimeError("padding='same' is not supported for a stride other than 1")
        sides = margins(padding, weight.shape[2:], dilation)
        padding = [before for before, _ in sides]
        if any(before != after for before, after in sides):
            input = constant_pad_nd(
                input, [extra for before, after in reversed(sides) for extra in (0, after - before)]
            )
    window = Window(weight._layout.shape[2:], stride, spread_over(padding, rank, "padding"), dilation)
    _check_operands(input, weight, bias, window, groups, transposed)
    sizes = _result_sizes(
        window, input._layout.shape[2:], spread_over(output_padding, rank, "output_padding") if transposed else None
    )
    made = (input.size(0), weight.size(1) * groups if transposed else weight.size(0), *sizes)
    shapes = (input._layout.shape, weight._layout.shape, made)
    channels_last = _is_channels_last(input, weight, window, groups)
    geometry = Geometry(window, groups, shapes[::-1] if transposed else shapes, channels_last)
    given, wanted = (RESPONSE, IMAGE) if transposed else (IMAGE, RESPONSE)
    result = geometry.solve(wanted, {given: input, KERNEL: weight}, bias)
    return convolution_backward.record(
        result, (input, weight, bias), input=input, weight=weight, geometry=geometry, transposed=transposed
    )


def _declare(rank: int) -> None:
    def sample(draw: Draw) -> Call:
        image, weights = ((draw.integer(1, 2), 2, *[4] * rank), (2, 2, *[draw.integer(1, 3)] * rank))
        return call(
            draw.tensor(image, "float32"), draw.tensor(weights, "float32"), None, draw.integer(1, 2), draw.integer(0, 1)
        )

    @functional(f"conv{rank}d", in_torch=True, sample=sample)
    def conv(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Any = 0,
        dilation: Dims = 1,
        groups: int = 1,
    ) -> Tensor:
        """Slides a kernel over the input. Saves both; the result is channels-last if either is."""
        return _convolve(rank, input, weight, bias, stride, padding, dilation, groups)

    @functional(f"conv_transpose{rank}d", in_torch=True, sample=sample)
    def conv_transpose(
        input: Tensor,
        weight: Tensor,
        bias: Tensor | None = None,
        stride: Dims = 1,
        padding: Dims = 0,
        output_padding: Dims = 0,
        groups: int = 1,
        dilation: Dims = 1,
    ) -> Tensor:
        """Spreads each element over a kernel's worth of a larger result."""
        return _convolve(rank, input, weight, bias, stride, padding, dilation, groups, output_padding)


for _rank in (1, 2, 3):
    _declare(_rank)
