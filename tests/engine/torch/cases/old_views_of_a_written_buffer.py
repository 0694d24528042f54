import torch

w = torch.ones(2, requires_grad=True)
buf = torch.zeros(2, 2)
row = buf[0]
col = buf[:, 1]
buf[1] = w * 2
print(row, col, row.is_leaf)
col.mul_(w)
print(buf)
buf.sum().backward()
print(w.grad)
buf.sum().backward()
