"""`torch.nn`: modules and the tensors they hold."""

from engine.torch.nn.modules import CLASSES
from engine.torch.nn.parallel import DataParallel
from engine.torch.nn.parameter import Buffer, Parameter
from engine.torch.nn.uninitialized import UninitializedBuffer, UninitializedParameter

__all__ = ["Buffer", "DataParallel", "Parameter", "UninitializedBuffer", "UninitializedParameter"]
globals().update(CLASSES)
