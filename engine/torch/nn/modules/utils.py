"""`torch.nn.modules.utils`, from which custom layers commonly import `_pair`."""

from functools import partial

from engine.tensor.operators.neural.windows import per_dim

_single, _pair, _triple, _quadruple = (partial(per_dim, rank=rank) for rank in (1, 2, 3, 4))
