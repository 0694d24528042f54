import torch

batch, tokens, heads, width = 8, 1024, 12, 64
x = torch.randn(batch, tokens, heads * width)
q = x.view(batch, tokens, heads, width).transpose(1, 2)
scores = q @ q.transpose(2, 3)
out = scores.softmax(-1) @ q
joined = out.transpose(1, 2).reshape(x.shape)
print(q.stride(), joined.stride())
del x, q, scores, out, joined

images = torch.randn(32, 3, 224, 224)
last = images.to(memory_format=torch.channels_last)
pixels = last.permute(0, 2, 3, 1)
print(last.stride(), pixels.is_contiguous())
