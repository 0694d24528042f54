import torch, torch.nn.functional as F
logits = (torch.arange(2 * 3 * 3 * 3.) * 0.9).sin().view(2, 3, 3, 3).requires_grad_()
target = (torch.arange(2 * 6 * 6) // 5 % 3).view(2, 6, 6)
target[:, 0] = 255
up = F.interpolate(logits, size=target.shape[-2:], mode="bilinear", align_corners=False)
ce = F.cross_entropy(up, target, ignore_index=255, reduction="none")
focal = ((1 - torch.exp(-ce)) ** 2 * ce).view(-1).topk(20).values.mean()
focal.backward()
pred, valid = up.argmax(1), target != 255
confusion = torch.bincount(3 * target[valid] + pred[valid], minlength=9).reshape(3, 3)
iou = confusion.diag() / (confusion.sum(0) + confusion.sum(1) - confusion.diag())
onehot = F.one_hot(pred, 3).movedim(-1, 1).float()
edges = F.max_pool2d(1 - onehot, 3, 1, 1) - (1 - onehot)
print(confusion, iou.nanmean(), focal, edges.stride(), edges.count_nonzero(), sep="\n")
