import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F

p = torch.ones(2, 3)
for f in (lambda: F.cross_entropy(p, [0, 1]), lambda: F.cross_entropy((p,), torch.ones(2).long()), lambda: F.mse_loss(p, 1.0), lambda: F.mse_loss([1.0], p), lambda: F.l1_loss(p, np.ones(2)), lambda: F.binary_cross_entropy(p, [1]), lambda: F.binary_cross_entropy_with_logits((p,), p), lambda: F.smooth_l1_loss(None, p), lambda: F.nll_loss(p, (0, 1)), lambda: nn.MSELoss(p, p), lambda: nn.BCELoss(p, p), lambda: nn.L1Loss(p, p), lambda: F.softmax((p,), 1), lambda: F.log_softmax([p], 1), lambda: F.relu(None), lambda: F.max_pool2d((p,), 2), lambda: F.interpolate([p], 2), lambda: nn.LayerNorm(3)((p,)), lambda: nn.BatchNorm1d(3)((p,)), lambda: nn.LSTM(3, 3)([p]), lambda: nn.Flatten()([p]), lambda: F.normalize(np.ones(2)), lambda: F.one_hot([1]), lambda: F.pad(np.ones(2), (1, 1)), lambda: nn.AdaptiveAvgPool2d(1)((p,)), lambda: nn.GELU()((p,)), lambda: nn.Sigmoid()((p,)), lambda: nn.Linear(3, 3)(None), lambda: nn.Conv2d(1, 1, 1)(np.ones((1, 1, 1))), lambda: nn.ReLU(p)(p), lambda: nn.Dropout(p)):
    try:
        print(f())
    except Exception as e:
        print(type(e).__name__, " ".join(str(e).split()[:5]))
