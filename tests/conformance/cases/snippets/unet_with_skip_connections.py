import torch
import torch.nn as nn
import torch.nn.functional as F


def double_conv(a, b):
    return nn.Sequential(nn.Conv2d(a, b, 3, padding=1), nn.GroupNorm(2, b), nn.SiLU(), nn.Conv2d(b, b, 3, padding="same"))


class UNet(nn.Module):
    def __init__(self, widths=(4, 8)):
        super().__init__()
        self.down = nn.ModuleList([double_conv(1, widths[0]), double_conv(*widths)])
        self.pool = nn.MaxPool2d(2)
        self.up = nn.ConvTranspose2d(widths[1], widths[0], 2, stride=2)
        self.merge = double_conv(widths[1], widths[0])
        self.head = nn.Conv2d(widths[0], 1, 1)

    def forward(self, x):
        skip = self.down[0](x)
        x = self.up(self.down[1](self.pool(skip)))
        dy, dx = skip.size()[2] - x.size()[2], skip.size()[3] - x.size()[3]
        x = F.pad(x, [dx // 2, dx - dx // 2, dy // 2, dy - dy // 2])
        return self.head(self.merge(torch.cat([skip, x], dim=1)))


def dice_loss(logits, target, smooth=1.0):
    p = torch.sigmoid(logits).view(-1)
    return 1 - (2 * (p * target.view(-1)).sum() + smooth) / (p.sum() + target.sum() + smooth)


net, target = UNet(), (torch.rand(2, 1, 18, 18) > 0.5).float()
logits = F.interpolate(net(torch.randn(2, 1, 9, 9)), size=target.shape[-2:], mode="bilinear", align_corners=False)
loss = F.binary_cross_entropy_with_logits(logits, target) + dice_loss(logits, target)
loss.backward()
print(logits.shape, [type(f).__name__ for f, _ in loss.grad_fn.next_functions], all(p.grad is not None for p in net.parameters()))
