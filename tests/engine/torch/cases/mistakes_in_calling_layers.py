import numpy as np
import torch
import torch.nn as nn

for f in (lambda: nn.Linear(2, 2)(np.ones(2)), lambda: nn.Linear(2, 2)(torch.ones(2).double()), lambda: nn.Conv2d(3, 2, 3)(torch.ones(1, 8, 8, 3)), lambda: nn.Conv2d(3, 2, 3)(torch.ones(3, 8, 8).byte()), lambda: nn.Conv2d(3, 2, 3)(torch.ones(3, 8)), lambda: nn.Conv2d(3, 2, 3)((torch.ones(3, 8),)), lambda: nn.CrossEntropyLoss(torch.ones(2, 2), torch.ones(2)), lambda: nn.CrossEntropyLoss()(torch.ones(2, 3), torch.ones(2, 1).long()), lambda: nn.CrossEntropyLoss()(torch.ones(2, 3), torch.ones(2)), lambda: nn.BCELoss()(torch.ones(2, 1), torch.ones(2)), lambda: nn.BCELoss()(torch.ones(2), torch.ones(2).long()), lambda: nn.BCEWithLogitsLoss()(torch.ones(2), torch.ones(2).long()), lambda: nn.MSELoss()(torch.ones(2), np.ones(2)), lambda: nn.Sequential([nn.ReLU()]), lambda: nn.Sequential(nn.ReLU), lambda: nn.Sequential(nn.LSTM(2, 2), nn.Linear(2, 2))(torch.ones(1, 2)), lambda: nn.ModuleList([nn.ReLU()])(1), lambda: nn.Linear(2.0, 2), lambda: nn.LSTM(2, 2)(torch.ones(1, 1, 3)), lambda: nn.LSTM(2, 2)(torch.ones(1, 1, 2), torch.ones(1, 1, 2)), lambda: nn.GRU(2, 2)(torch.ones(1, 1, 2), (torch.ones(1, 1, 2),) * 2), lambda: nn.LSTM(2, 2)(torch.ones(1, 1, 2).long()), lambda: nn.MaxPool2d(2)(torch.ones(1, 1, 1)), lambda: nn.LayerNorm(3)(torch.ones(2)), lambda: nn.MultiheadAttention(5, 2), lambda: nn.Dropout()((torch.ones(1),)), lambda: nn.ReLU()([1]), lambda: nn.BatchNorm2d(2)(torch.ones(2, 3, 2, 2)), lambda: nn.Embedding(2, 2)([1]), lambda: nn.Parameter(torch.arange(2)), lambda: nn.Parameter(np.ones(2)), lambda: nn.Softmax(1)(torch.ones(2)), lambda: nn.Flatten()(torch.ones(2)), lambda: nn.Linear(2, 2).to(torch.long)):
    try:
        print(f())
    except Exception as e:
        print(type(e).__name__, str(e).split()[:5])
