import torch
import torch.nn as nn

from torch.optim import lr_scheduler, swa_utils
net = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm1d(2)))
batch = torch.tensor([[1.0, 2], [4, 8]])
even = swa_utils.AveragedModel(net)
decayed = swa_utils.AveragedModel(net, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.75), use_buffers=True)
optimizer = torch.optim.SGD(net.parameters(), 0.1, momentum=0.5)
optimizer.register_step_post_hook(lambda *_: [each.update_parameters(net) for each in (even, decayed)])
for make in (lambda: lr_scheduler.CyclicLR(optimizer, 0.01, 0.1, 1, 2, "triangular2"), lambda: swa_utils.SWALR(optimizer, 0.02, 2)):
    schedule = make()
    for _ in range(4):
        net(batch)[0].sum().backward()
        optimizer.step()
        schedule.step()
        print(schedule.get_last_lr(), optimizer.param_groups[0]["momentum"])
swa_utils.update_bn([batch, batch * 2], even)
print(even, *even.state_dict().items(), *decayed.state_dict().items(), sep="\n")
