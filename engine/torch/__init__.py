"""What a program gets from `import torch`: modules built from this package, holding only PyTorch's own names."""

from __future__ import annotations

import functools
import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

import engine.tensor.operators  # noqa: F401  (declares the operators)
from engine.autograd.opacity import hide_graph_from_collector
from engine.tensor.declare import FUNCTIONS
from engine.tensor.missing import refuse_missing
from engine.tensor.real_names import names_in
from engine.tensor.refusals import unsupported
from engine.tensor.storage import Storage
from engine.tensor.tensor import Tensor


def _facade(name: str, members: dict[str, Any]) -> ModuleType:
    """Of a module that is not listed, nothing is known but that it holds `members`."""
    listed = names_in(name)
    real = set(members if listed is None else listed)

    def missing(attribute: str) -> Any:
        if attribute in real or (listed is None and not attribute.startswith("__")):
            unsupported(f"{name}.{attribute}")
        raise AttributeError(f"module '{name}' has no attribute '{attribute}'")

    module = ModuleType(name)
    offered = {key: value for key, value in members.items() if key in real and not isinstance(value, ModuleType)}
    vars(module).update(offered, __getattr__=missing, __path__=[])
    return module


@functools.cache
def face() -> dict[str, ModuleType]:
    """The modules by name. `torch.x.y` is made from `engine.torch.x.y` and the operators declared for it."""
    sources = {"torch": importlib.import_module(f"{__name__}.top_level")}
    for found in pkgutil.walk_packages(__path__, f"{__name__}."):
        sources[found.name.removeprefix("engine.")] = importlib.import_module(found.name)
    modules: dict[str, ModuleType] = {}
    for name in sorted({*sources, *FUNCTIONS}):
        if names_in(name) is not None:
            members = vars(sources[name]) if name in sources else {}
            modules[name] = _facade(name, {**members, **FUNCTIONS.get(name, {}), **_defined_in(sources.get(name))})
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(modules[parent], child, modules[name])
    _add_home_modules(modules)
    vars(modules["torch"])["torch"] = modules["torch"]
    refuse_missing(Tensor, "torch.Tensor")
    refuse_missing(Storage, "torch.UntypedStorage")
    refuse_missing(modules["torch"].TypedStorage, "torch.TypedStorage")
    return modules


def _add_home_modules(modules: dict[str, ModuleType]) -> None:
    """Let each class be found where it says it lives, such as `torch.nn.modules.linear`. Pickling looks there."""
    classes = {value for module in modules.values() for value in vars(module).values() if isinstance(value, type)}
    for cls in sorted(classes, key=repr):
        parts = cls.__module__.split(".")
        for length in range(2, len(parts) + 1) if parts[0] == "torch" else ():
            name, parent = ".".join(parts[:length]), modules[".".join(parts[: length - 1])]
            vars(parent).setdefault(parts[length - 1], modules.setdefault(name, _facade(name, {})))
        if cls.__module__ in modules:
            vars(modules[cls.__module__]).setdefault(cls.__name__, cls)


def _defined_in(source: ModuleType | None) -> dict[str, Any]:
    """What a module of the face defines itself wins over an operator of the same name."""
    members = vars(source) if source else {}
    return {key: value for key, value in members.items() if str(getattr(value, "__module__", "")).startswith(__name__)}


def install() -> None:
    """Make `import torch` give the engine, in this process."""
    sys.modules.update(face())
    hide_graph_from_collector()
