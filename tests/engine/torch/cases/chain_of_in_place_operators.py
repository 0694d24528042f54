import torch

w = torch.tensor([2.0, 3], requires_grad=True)
h = w * 1
h.mul_(w)
h.div_(w)
h.sin_()
h.pow_(2)
h.clamp_(0, 0.5)
h.exp_()
print(h, h._version)
h.sum().backward()
print(w.grad)
h = w * 1
h[0] = h[0] * h[1]
h.sum().backward()
