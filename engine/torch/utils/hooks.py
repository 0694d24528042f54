"""`torch.utils.hooks`."""

from engine.autograd.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
