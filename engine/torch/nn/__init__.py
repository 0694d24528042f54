"""`torch.nn`: modules and the tensors they hold."""

from engine.torch.nn.modules import CLASSES
from engine.torch.nn.parameter import Buffer, Parameter

__all__ = ["Buffer", "Parameter"]
globals().update(CLASSES)
