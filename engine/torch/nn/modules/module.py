"""`nn.Module`: a tree of parameters, buffers and children, and what can be done to all of them at once."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self, cast

from engine import observer
from engine.autograd.hooks import RemovableHandle
from engine.tensor.real_names import names_in
from engine.tensor.refusals import unsupported
from engine.tensor.tensor import Tensor
from engine.torch import functions as torch
from engine.torch.nn.modules import hooks, state
from engine.torch.nn.parameter import Buffer, Parameter, clear_grads, type_name

_TABLES = ("_parameters", "_buffers", "_modules")
_MADE_ON_DEMAND: dict[str, type] = {"_non_persistent_buffers_set": set} | dict.fromkeys(hooks.TABLES, OrderedDict)
"""Most modules never need these, and every container is one more object for the tracer to scan at each step."""


class Module:
    training: bool
    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if kwargs:
            raise TypeError(
                f"{type(self).__name__}.__init__() got an unexpected keyword argument {next(iter(kwargs))!r}"
            )
        if args:
            raise TypeError(
                f"{type(self).__name__}.__init__() takes 1 positional argument but {len(args) + 1} were given"
            )
        vars(self).update(training=True, _parameters={}, _buffers={}, _modules={})

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name in ("_apply", "_call_impl", "_load_from_state_dict", "_save_to_state_dict"):
            if name in vars(cls):  # PyTorch would call it, and nothing here does
                unsupported(f"nn.Module.{name}")

    def _no_forward(self, *input: Any) -> Any:
        raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')

    forward: Callable[..., Any] = _no_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result = None
        observer.current.module_entered(self)
        try:
            if vars(self).keys().isdisjoint(hooks.TABLES):
                result = self.forward(*args, **kwargs)
            else:
                result = hooks.call_with_hooks(self, args, kwargs)
            return result
        finally:
            observer.current.module_left(self, result)

    # Members

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        for table in _TABLES:
            if name in own.get(table, ()):
                return own[table][name]
        if name in _MADE_ON_DEMAND and "_modules" in own:
            return own.setdefault(name, _MADE_ON_DEMAND[name]())
        if name in _LACKING:
            unsupported(f"nn.Module.{name}")
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(value, Parameter):
            self._vacate(name, "_parameters", "parameters")
            self.register_parameter(name, value)
        elif name in own.get("_parameters", ()):
            if value is not None:
                raise TypeError(f"cannot assign '{type_name(value)}' as parameter '{name}': wrap it in nn.Parameter")
            self._parameters[name] = None
        elif isinstance(value, Module):
            self._vacate(name, "_modules", "module")
            self._modules[name] = value
        elif name in own.get("_modules", ()):
            if value is not None:
                raise TypeError(f"cannot assign '{type_name(value)}' as child module '{name}': it is not an nn.Module")
            self._modules[name] = None
        elif isinstance(value, Buffer):
            self.register_buffer(name, cast(Tensor, value), value.persistent)
        elif name in own.get("_buffers", ()):
            if not (value is None or isinstance(value, Tensor)):
                raise TypeError(f"cannot assign '{type_name(value)}' as buffer '{name}': it is not a tensor")
            self._buffers[name] = value
        else:
            object.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        for table in _TABLES:
            if name in vars(self)[table]:
                del vars(self)[table][name]
                vars(self).get("_non_persistent_buffers_set", set()).discard(name)
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        names = {*object.__dir__(self), *self._parameters, *self._buffers, *self._modules}
        return sorted(name for name in names if not name[0].isdigit())

    def _vacate(self, name: str, keep: str, kind: str) -> None:
        """A name lives in one table at a time."""
        own = vars(self)
        if keep not in own:
            raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
        own.pop(name, None)
        for table in _TABLES:
            if table != keep:
                own[table].pop(name, None)

    def _check_name(self, name: str, table: str, kind: str) -> None:
        if table not in vars(self):
            raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
        if not isinstance(name, str):
            raise TypeError(f"{kind} name should be a string. Got {type_name(name)}")
        if "." in name:
            raise KeyError(f'{kind} name can\'t contain "."')
        if not name:
            raise KeyError(f'{kind} name can\'t be empty string ""')
        if name not in vars(self)[table] and (name in _LACKING or hasattr(self, name)):
            raise KeyError(f"attribute '{name}' already exists")

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        self._check_name(name, "_parameters", "parameter")
        if not (param is None or isinstance(param, Parameter)):
            raise TypeError(f"cannot assign '{type_name(param)}' object to parameter '{name}': wrap it in nn.Parameter")
        if param is not None and param.grad_fn is not None:
            raise ValueError(f"Cannot assign non-leaf Tensor to parameter '{name}': compute it in forward() instead")
        self._parameters[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        self._check_name(name, "_buffers", "buffer")
        if not (tensor is None or isinstance(tensor, Tensor)):
            raise TypeError(f"cannot assign '{type_name(tensor)}' object to buffer '{name}': it is not a tensor")
        self._buffers[name] = tensor
        if persistent:
            vars(self).get("_non_persistent_buffers_set", set()).discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        if not (module is None or isinstance(module, Module)):
            raise TypeError(f"{type_name(module)} is not a Module subclass")
        self._check_name(name, "_modules", "module")
        self._modules[name] = module

    register_module = add_module

    def get_submodule(self, target: str) -> Any:
        return self._member(target, Module, "an nn.Module") if target else self

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        if strict:
            self.get_submodule(target)
        path, _, name = target.rpartition(".")
        setattr(self.get_submodule(path), name, module)

    def get_parameter(self, target: str) -> Parameter:
        return self._member(target, Parameter, "an nn.Parameter")

    def get_buffer(self, target: str) -> Tensor:
        path, _, name = target.rpartition(".")
        buffer = self._member(target, object, "a buffer")
        if name not in self.get_submodule(path)._buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return buffer

    def _member(self, target: str, kind: type, spoken: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        if not hasattr(owner, name):
            raise AttributeError(f"{owner._get_name()} has no attribute `{name}`")
        if not isinstance(member := getattr(owner, name), kind):
            raise AttributeError(f"`{name}` is not {spoken}")
        return member

    # Walking the tree

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _dotted(prefix, name), remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Any]]:
        return self._named_members("_modules", "", recurse=False, remove_duplicate=True)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        return self._named_members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        return self._named_members("_buffers", prefix, recurse, remove_duplicate)

    def _named_members(
        self, table: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, module in self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]:
            for name, member in getattr(module, table).items():
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield _dotted(path, name), member

    def modules(self, remove_duplicate: bool = True) -> Iterator[Any]:
        for _, module in self.named_modules(remove_duplicate=remove_duplicate):
            yield module

    def children(self) -> Iterator[Any]:
        for _, child in self.named_children():
            yield child

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        for _, param in self.named_parameters(recurse=recurse):
            yield param

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        for _, buffer in self.named_buffers(recurse=recurse):
            yield buffer

    # Changing the whole tree

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be True or False")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        return state.set_requires_grad(self, requires_grad)

    def zero_grad(self, set_to_none: bool = True) -> None:
        clear_grads(self.parameters(), set_to_none)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        return state.move(self, *args, **kwargs)

    def cuda(self, device: Any = None) -> Self:
        return state.convert(self, lambda tensor: tensor.cuda(device))

    def cpu(self) -> Self:
        return self.to("cpu")

    def type(self, dst_type: Any) -> Self:
        return state.convert(self, lambda tensor: tensor.type(dst_type))

    def half(self) -> Self:
        return self.to(torch.float16)

    def bfloat16(self) -> Self:
        return self.to(torch.bfloat16)

    def double(self) -> Self:
        return self.to(torch.float64)

    def float(self) -> Self:
        return self.to(torch.float32)

    def state_dict(self, *, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
        return state.collect(self, OrderedDict() if destination is None else destination, prefix, keep_vars)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        return state.load(self, state_dict, strict, assign)

    # Hooks

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        return hooks.register(self._forward_pre_hooks, hook, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        return hooks.register(self._forward_hooks, hook, prepend, with_kwargs, always_call)

    def register_full_backward_pre_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        return hooks.register(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        return hooks.register(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        return hooks.register(self._last_node_hooks, hook)

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._child_lines()
        if not children and "\n" not in extra:
            return f"{self._get_name()}({extra})"
        body = "\n".join([extra, *children] if extra else children).replace("\n", "\n  ")
        return f"{self._get_name()}(\n  {body}\n)"


_LACKING = frozenset(names_in("torch.nn.Module") or ())
"""Consulted only for a name that neither the class nor the instance has."""


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name
