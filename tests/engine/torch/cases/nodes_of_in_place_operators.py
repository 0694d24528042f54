import torch
import torch.nn as nn
import torch.nn.functional as F

for e in "y.add_(1);y.mul_(y);y.zero_();y.fill_(1);y.copy_(x);y.t_();y.unsqueeze_(0);y.clamp_(0);y.masked_fill_(y>1,0);y.index_add_(0,torch.tensor([0]),x[:1]);y.scatter_(1,torch.tensor([[0]]),1.);y.pow_(2);y.div_(x);y.exp_();y.abs_();y.neg_();y.sqrt_();y.uniform_();y.normal_();y.tril_();y.fill_diagonal_(0);y.cumsum_(0);y.detach_();y.sigmoid_();y.log_();y.floor_();y.lerp_(x,.5);y.bernoulli_(.5);y.resize_(6);y.eq_(1);F.dropout(y,1.,True,True);nn.init.zeros_(y);y.requires_grad_(False);y.reciprocal_();y.index_put_((torch.tensor([0]),),x[0]);y.masked_scatter_(y>1,x)".split(";"):
    x = torch.arange(1., 7).view(2, 3).requires_grad_(); y = x * 1
    try:
        eval(e); print(e, y.grad_fn and y.grad_fn.name(), y._version); y.sum().backward(); print(x.grad)
    except Exception as err:
        print(e, type(err).__name__, str(err).split()[:5])
