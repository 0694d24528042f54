import numpy as np
import torch

x = torch.arange(24).view(2, 3, 4); i = torch.tensor([0, 1])
for e in "x[i,:,i];x[:,i,i];x[0,:,i];x[...,i];x[i[:,None],i];x[np.array([1,0])];x[range(2)];x[torch.tensor(1)];x[:,torch.tensor([True,False])];x[i.bool()];x[i.byte()];x[i.int()];x[i.short()];x[[]];x[()];x[False];x[0,0,0,0];x[2];x[:,[5]];x[...,...];x[i,[0,1,2]];x[1.:];x[:i];x[:i[1]];x[::0];x[x[0]>0];x[:,x[0]>0];x[None,i];x[[[0],[1]]];x[{0}];x[(0,1),(1,2)];x[-3:];x[np.int64(1)];x[np.array([True,False])];x[[True,False]];x.permute(2,0,1)[i];x.permute(2,0,1)[:,i];x[0][0][0][0];x[slice(1),None,-1]".split(";"):
    try:
        y = eval(e); print(e, y.shape, y.stride(), y.storage_offset(), y._base is not None)
    except Exception as err:
        print(e, type(err).__name__, str(err).split()[:5])
