import torch
import torch.nn as nn
import torch.nn.functional as F

net = nn.Sequential(nn.Conv2d(1, 2, 2), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(8, 2)).eval()
for p in net.parameters():
    p.data.copy_(torch.linspace(-0.5, 1, p.numel()).view(p.shape))
store = {}
handles = [
    net[1].register_forward_hook(lambda m, i, o: store.update(activation=o.detach())),
    net[1].register_full_backward_hook(lambda m, gi, go: store.update(gradient=go[0])),
]

image = torch.arange(25.0).view(1, 1, 5, 5) / 25
scores = net(image)
net.zero_grad()
scores[0, scores.argmax()].backward()
for h in handles:
    h.remove()

cam = F.relu((store["gradient"].mean(dim=(2, 3), keepdim=True) * store["activation"]).sum(1, keepdim=True))
cam = F.interpolate(cam, scale_factor=0.5, mode="bilinear")
cam = (cam - cam.min()) / (cam.max() - cam.min() + 1e-8)
print(cam.squeeze().numpy().round(2), len(net[1]._forward_hooks))
