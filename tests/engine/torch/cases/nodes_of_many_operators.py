import copy
import torch

x = torch.arange(1., 7).view(2, 3).requires_grad_()
for e in "x.T;x.mT;x[:];x[...];x[None];x[:,0];x[0,0];x[True];x[x>1];x[[0],[1]];1-x;2/x;2**x;x//2;x%2;-x;+x;abs(x);x.square();x.flatten();x.t().flatten();x.squeeze();x.squeeze(0);x.squeeze((0,));x.type_as(x);x.to(torch.half);x.expand_as(x);x.std();x.var(0);x.max();x.amax();x.median();x.topk(1)[0];x.norm(dim=1);x.dist(x);x@x.T;x[0]@x[0];x@x[0];x[0]@x.T;torch.outer(x[0],x[0]);x.cumprod(0);x.prod();x.diff();x.tile(2);x.chunk(2)[0];x.split([1,1])[0];x.tensor_split(2)[0];list(x)[0];sum(x);reversed(x);x.movedim(0,1);x.swapaxes(0,1);x.clip(0);x.clamp(max=x);x.clamp_min(0);x.round();x.sign();x.lerp(x,.5);x.logsumexp(0);x.nan_to_num();torch.vstack([x,x]);torch.kron(x,x);torch.cdist(x,x);x.cross(x,dim=1);x.unflatten(1,(3,1));x.diagonal();x.trace();x.new_tensor(x);copy.copy(x);torch.Tensor(x);x.double().float();x.mean((0,1));x.sum(dtype=torch.double);x.add(1,alpha=2);x.true_divide(2);x.float_power(2);x.rsqrt();x.nansum();x.aminmax()[0] if 0 else x;torch.linalg.norm(x);x.norm(p='fro');x.norm(1)".split(";"):
    y = eval(e)
    print(e, y.grad_fn and y.grad_fn.name(), y._base is x, y.stride())
