import torch

cache = torch.zeros(1, 2, 4, 3)
pos = 0
for t in range(3):
    k = torch.full((1, 2, 1, 3), float(t + 1))
    cache[:, :, pos : pos + 1] = k
    pos += 1
    keys = cache[:, :, :pos]
    print(keys.stride(), keys.is_contiguous(), keys.transpose(-2, -1).contiguous().stride(), cache._version)
beam = cache.index_select(0, torch.tensor([0, 0]))
print(beam.stride(), beam.data_ptr() == cache.data_ptr())
cache.index_copy_(2, torch.tensor([3]), k)
print(cache[0, 0, :, 0])
keys.view(2, -1)
