import numpy as np
import torch

for f in (lambda: torch.tensor([torch.ones(2), torch.ones(2)]), lambda: torch.tensor([[1], [1, 2]]), lambda: torch.tensor(["a"]), lambda: torch.stack(torch.ones(2)), lambda: torch.zeros(2.5), lambda: torch.ones(2).view(2 / 1), lambda: torch.Tensor([1], requires_grad=True), lambda: torch.from_numpy([1]), lambda: torch.cat(torch.ones(1), torch.ones(1)), lambda: torch.ones(2).transpose(), lambda: torch.tensor(None), lambda: torch.tensor({1}), lambda: torch.ones(2, dtype=np.float32), lambda: torch.from_numpy(np.array([None])), lambda: torch.ones(2).astype(float), lambda: torch.ones(2).copy(), lambda: torch.sqrt(2), lambda: torch.cat([np.ones(1)]), lambda: torch.cat([torch.tensor(1)]), lambda: len(torch.tensor(1)), lambda: torch.ones(2)[torch.ones(1)], lambda: torch.ones(2)[1.0], lambda: torch.ones(2)["a"], lambda: torch.ones(2, 2).permute(0, 2, 1), lambda: torch.tensor(x for x in [1]), lambda: torch.LongTensor(torch.ones(2)), lambda: torch.ones(2).to("gpu"), lambda: torch.ones(2).shape(), lambda: [1, 2][torch.ones(1)], lambda: torch.arange(3).mean()):
    try:
        print(f())
    except Exception as e:
        print(type(e).__name__, str(e).split()[:5])
