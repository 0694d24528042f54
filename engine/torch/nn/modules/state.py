"""A module's tensors as a whole: collected, loaded, and converted to another dtype, device or memory format."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from engine.tensor.calls import one_operator
from engine.tensor.tensor import Tensor
from engine.torch import functions as torch
from engine.torch.nn.parameter import Parameter
from engine.torch.nn.uninitialized import is_lazy

_EXTRA = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _persistent(module: Any) -> Iterator[tuple[str, Tensor]]:
    left_out = vars(module).get("_non_persistent_buffers_set", ())
    members = (*module._parameters.items(), *module._buffers.items())
    return ((name, tensor) for name, tensor in members if tensor is not None and name not in left_out)


@one_operator("state_dict")
def collect(module: Any, destination: Any, prefix: str, keep_vars: bool) -> Any:
    """The entries share their storages with the module: they are not a snapshot."""
    for name, tensor in _persistent(module):
        destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
    if hasattr(type(module), "get_extra_state"):
        destination[prefix + _EXTRA] = module.get_extra_state()
    for name, child in module._modules.items():
        if child is not None:
            child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    return destination


@one_operator("load_state_dict")
def load(root: Any, given: Mapping[str, Any], strict: bool, assign: bool) -> _IncompatibleKeys:
    """Whatever fits is loaded, even if the rest then raises."""
    if not isinstance(given, Mapping):
        raise TypeError(f"Expected state_dict to be dict-like, not {type(given)}.")
    expected, problems = [], []
    for path, module in root.named_modules(remove_duplicate=False):
        prefix = path and f"{path}."
        for name, tensor in _persistent(module):
            expected.append(key := prefix + name)
            if key not in given:
                continue
            if is_lazy(value := given[key]) and is_lazy(tensor):
                continue
            if is_lazy(tensor):
                tensor.materialize(value.shape)
            if not isinstance(value, Tensor):
                problems.append(f'"{key}" should be a tensor, not {type(value)}.')
            elif value.shape != tensor.shape:
                problems.append(f"size mismatch for {key}: {value.shape} was given, the model has {tensor.shape}.")
            elif assign:
                setattr(
                    module, name, Parameter(value, tensor.requires_grad) if isinstance(tensor, Parameter) else value
                )
            else:
                with torch.no_grad():
                    tensor.copy_(value)
        if hasattr(type(module), "set_extra_state"):
            expected.append(prefix + _EXTRA)
            if prefix + _EXTRA in given:
                module.set_extra_state(given[prefix + _EXTRA])
    known = set(expected)
    missing = [key for key in expected if key not in given and not key.endswith("num_batches_tracked")]
    unexpected = [key for key in given if key not in known]
    for kind, keys in [("Unexpected", unexpected), ("Missing", missing)]:
        if strict and keys:
            problems.insert(0, f"{kind} key(s) in state_dict: " + ", ".join(f'"{key}"' for key in keys) + ". ")
    if problems:
        raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(root).__name__}:", *problems]))
    return _IncompatibleKeys(missing, unexpected)


@one_operator("requires_grad_")
def set_requires_grad(module: Any, requires_grad: bool) -> Any:
    for param in module.parameters():
        param.requires_grad_(requires_grad)
    return module


@one_operator("to")
def convert(root: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Parameters keep their identity and get new storages, so an optimizer still has them. Buffers are replaced."""
    for module in root.modules():
        with torch.no_grad():
            for param in module.parameters(recurse=False):
                grad = param.grad
                if (changed := change(param)) is not param:
                    param.data = changed
                    if grad is not None:
                        grad.data = change(grad)
        module._buffers.update({name: change(buffer) for name, buffer in module._buffers.items() if buffer is not None})
    return root


def move(
    root: Any, *args: Any, device: Any = None, dtype: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> Any:
    """`Module.to`: a dtype applies to floating-point tensors only, and a memory format to those of 4 or 5 dims."""
    for arg in args:
        if isinstance(arg, Tensor):
            device, dtype = arg.device, arg.dtype
        elif isinstance(arg, torch.dtype):
            dtype = arg
        elif not isinstance(arg, bool):
            device = arg
    if dtype is not None and not dtype.is_floating_point:
        raise TypeError(f"nn.Module.to only accepts floating point dtypes, not {dtype}")

    def change(tensor: Tensor) -> Tensor:
        layout = {"memory_format": memory_format} if memory_format is not None and tensor.ndim in (4, 5) else {}
        return tensor.to(device=device, dtype=dtype if tensor.is_floating_point() else None, **layout)

    return convert(root, change)
