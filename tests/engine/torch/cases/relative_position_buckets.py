import math, torch
from torch import nn
def bucket(rel, num_buckets=8, max_distance=16):
    num_buckets //= 2
    out = (rel > 0).to(torch.long) * num_buckets
    rel = torch.abs(rel)
    exact = num_buckets // 2
    large = exact + (torch.log(rel.float() / exact) / math.log(max_distance / exact) * (num_buckets - exact)).to(torch.long)
    large = torch.min(large, torch.full_like(large, num_buckets - 1))
    return out + torch.where(rel < exact, rel, large)
pos = torch.arange(7, dtype=torch.long)
table = nn.Embedding(8, 2)
ids = bucket(pos[None, :] - pos[:, None])
bias = table(ids).permute([2, 0, 1]).unsqueeze(0)
pad = torch.tensor([[1] * 7, [1] * 5 + [0] * 2])
bias = bias + (1.0 - pad[:, None, None, :].to(bias.dtype)) * torch.finfo(bias.dtype).min
scores = torch.matmul(torch.ones(2, 2, 7, 3), torch.ones(2, 2, 7, 3).transpose(3, 2))
scores += bias
weights = nn.functional.dropout(nn.functional.softmax(scores.float(), dim=-1).type_as(scores), p=0.1)
weights.sum().backward()
print(ids, bias.stride(), weights.stride(), scores.grad_fn.name(), table.weight.grad.shape, sep="\n")
