import torch, torch.nn as nn
def farthest_points(xyz, n):
    B, N, _ = xyz.shape
    centroids = torch.zeros(B, n, dtype=torch.long)
    distance = torch.ones(B, N) * 1e10
    farthest = torch.zeros(B, dtype=torch.long)
    for i in range(n):
        centroids[:, i] = farthest
        dist = torch.sum((xyz - xyz[torch.arange(B), farthest, :].view(B, 1, 3)) ** 2, -1)
        closer = dist < distance
        distance[closer] = dist[closer]
        farthest = torch.max(distance, -1)[1]
    return centroids
cloud = (torch.arange(2 * 3 * 8.) ** 1.5).sin().view(2, 3, 8)
xyz = cloud.permute(0, 2, 1)
idx = farthest_points(xyz, 3)
batch = torch.arange(2).view(2, 1)
centres = xyz[batch, idx]
knn = torch.cdist(centres, xyz).topk(4, largest=False).indices
grouped = (xyz[batch[..., None], knn] - centres.unsqueeze(2)).permute(0, 3, 2, 1)
feat = nn.BatchNorm2d(5)(nn.Conv2d(3, 5, 1)(grouped)).relu().max(2)[0]
print(idx, knn[0], grouped.stride(), feat.stride(), feat.grad_fn.name(), sep="\n")
