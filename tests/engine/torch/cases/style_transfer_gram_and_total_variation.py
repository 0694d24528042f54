import torch, torch.nn as nn, torch.nn.functional as F
features = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(3, 4, 3), nn.InstanceNorm2d(4, affine=True), nn.ReLU(inplace=True), nn.AvgPool2d(2)).eval()
nn.init.dirac_(features[1].weight)
nn.init.zeros_(features[1].bias)
for p in features.parameters():
    p.requires_grad = False
def gram(y):
    b, c, h, w = y.size()
    f = y.view(b, c, w * h)
    return f.bmm(f.transpose(1, 2)) / (c * h * w)
hwc = (torch.arange(108) * 37 % 255).to(torch.uint8).view(6, 6, 3)
img = hwc.permute(2, 0, 1).float().div(255).unsqueeze(0).requires_grad_()
out = features(img)
tv = (img[..., 1:] - img[..., :-1]).abs().sum() + (img[:, :, 1:] - img[:, :, :-1]).abs().sum()
loss = F.mse_loss(gram(out), torch.eye(4)[None]) + 1e-3 * tv
loss.backward()
img.data.clamp_(0, 1)
print(img.stride(), out.stride(), img.grad.stride(), f"{loss:.3f}")
