import torch

out = torch.tensor([[0.1, 0.5, 0.4], [0.7, 0.2, 0.1], [0.2, 0.3, 0.5]])
tgt = torch.tensor([1, 1, 2])
_, pred = out.topk(2, 1, True, True)
pred = pred.t()
ok = pred.eq(tgt.view(1, -1).expand_as(pred))
print(ok, ok.stride(), ok[:1].view(-1))
ok[:2].view(-1)
