"""Which operators take complex numbers. Every other one ends the run as `unsupported` when it is given any."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from engine.tensor.dtypes import DType
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor

_VIEWS = """
    H T adjoint as_strided atleast_1d atleast_2d atleast_3d broadcast_tensors broadcast_to chunk conj data detach
    detach_ diagonal dsplit expand expand_as flatten hsplit imag mH mT moveaxis movedim narrow numpy permute ravel real
    reshape reshape_as select split split_with_sizes squeeze squeeze_ swapaxes swapdims t t_ tensor_split transpose
    transpose_ unbind unflatten unfold unsqueeze unsqueeze_ view view_as view_as_real vsplit
"""
_COPIES = """
    bfloat16 bool cat cdouble cfloat clone concat concatenate conj_physical constant_pad_nd contiguous copy_ cpu cuda
    diag diag_embed double flip float gather half hstack index_add_ index_put index_put_ index_select int long
    masked_fill_ pad repeat repeat_interleave resolve_conj resolve_neg roll scatter_add_ stack tile to type type_as
    vstack zero_
"""
_CONSTRUCTORS = """
    empty empty_like empty_strided eye frombuffer new_empty new_empty_strided new_ones new_zeros ones ones_like rand
    rand_like randn randn_like zeros zeros_like
"""
_MATHEMATICS = """
    abs absolute allclose angle bmm cumsum dot einsum equal exp isclose kron log masked_fill matmul mean mm mv neg
    negative outer pow reciprocal sqrt square sum sum_to_size norm tensordot trace
"""
_TRANSFORMS = "fft fft2 fftn fftshift ifft ifft2 ifftn ifftshift irfft irfft2 irfftn istft rfft rfft2 rfftn"
_QUESTIONS = """
    backward data_ptr dim dim_order element_size get_device is_complex is_conj is_contiguous is_floating_point
    is_inference is_nonzero is_same_size is_set_to item numel requires_grad_ size storage_offset stride tolist
    untyped_storage
"""
_WITH_NUMBERS = """
    add add_ as_tensor div div_ divide eq fill_ full full_like mul mul_ multiply ne new_full new_tensor rsub sub sub_
    subtract tensor true_divide
"""

TAKE_NUMBERS = frozenset(_WITH_NUMBERS.split())
"""These also take a Python number such as `1j`, as a positional argument."""
TAKE_TENSORS = TAKE_NUMBERS.union(
    *[names.split() for names in (_VIEWS, _COPIES, _CONSTRUCTORS, _MATHEMATICS, _TRANSFORMS, _QUESTIONS)]
)
_MAKE_COMPLEX = frozenset([*_TRANSFORMS.split(), "complex", "polar", "stft"])
_ONLY_FOR_REAL = ("rounding_mode", "out")

COMPLEX_FORMS: dict[str, Callable[..., Any]] = {}
"""By name, for the operators whose rule for real numbers does not carry over."""


def _any_complex(arguments: Iterable[Any]) -> bool:
    for argument in arguments:
        kind = type(argument)
        if kind is int:
            continue
        if isinstance(argument, Tensor):
            if argument._dtype.is_complex:
                return True
        elif kind is tuple or kind is list:
            if argument and isinstance(argument[0], Tensor) and _any_complex(argument):
                return True
        elif kind is complex or (kind is DType and argument.is_complex):
            return True
    return False


def involves_complex(name: str, args: Sequence[Any], kwargs: dict[str, Any], out: Any) -> bool:
    if out is not None and (name in _MAKE_COMPLEX or _any_complex([out])):
        return True
    return _any_complex(args) or (bool(kwargs) and _any_complex(kwargs.values()))


def _mishandles_conjugate(name: str, args: Sequence[Any]) -> bool:
    """Whether the call writes to a view that is marked as conjugated, or is one whose result PyTorch marks so."""
    marked = [arg._conjugated for arg in args if isinstance(arg, Tensor)]
    if name in ("dot", "matmul", "tensordot"):
        return marked == [True, True]
    return marked[:1] == [True] and (name.endswith("_") or name in ("new_tensor", "repeat_interleave"))


def complex_form(
    name: str, module: str, forward: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Callable[..., Any]:
    """What to run for a call that involves complex numbers."""
    numbers = kwargs.values() if name in TAKE_NUMBERS else (*args, *kwargs.values())
    if (
        name not in TAKE_TENSORS
        or (module == "torch.nn.functional" and name != "pad")
        or (name == "pow" and sum(isinstance(each, Tensor) for each in numbers) > 1)
        or (name == "mean" and kwargs.get("dtype") is not None)
        or _mishandles_conjugate(name, args)
        or complex in map(type, numbers)
        or any(kwargs.get(keyword) is not None for keyword in _ONLY_FOR_REAL)
    ):
        unsupported(f"{name}(<complex>)")
    return COMPLEX_FORMS.get(name, forward)
