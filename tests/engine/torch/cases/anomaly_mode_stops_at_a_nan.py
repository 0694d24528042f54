import torch

x = torch.tensor([0.0], requires_grad=True)
with torch.autograd.detect_anomaly():
    (x.sqrt() * 0).sum().backward()
