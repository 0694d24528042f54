import math
import numpy as np
import torch

x = torch.tensor([1., 2.]); s = torch.tensor(3)
import json, pickle
for e in "1 in x;x in [x];x+0 in [x];x==None;x=='a';max(x);sorted(x,reverse=True);round(s);round(x[0]);divmod(s,2);'%d'%s;f'{x:.1f}';f'{s:03d}';f'{x}';range(s);[0]*s;x*[1];x+(1,);json.dumps(x);iter(s);not x;x and x;hash(x)==id(x);{s:1}[torch.tensor(3)];x.shape+(1,);x.shape==[2];x.shape*2;torch.Size([1.5]);x.size(1);s.size(0);x.size;pickle.loads(pickle.dumps(x));x.append(1);x.numpy;x.len();int(x);x.item;math.floor(x[0]);sum([x,x]);x.max(0)+1;x.sort().shape;x.split(1).shape;x.where(x>1);torch.where(x>1);x.view();x.reshape(-1,-1);x.expand(-1,2);x.repeat();x.dim;x.ndim();x.T();x.grad.zero_();x.type(float);x.type('torch.LongTensor');x.to(np.float32);isinstance(x,torch.FloatTensor);isinstance(x,torch.tensor);x.dtype==float;x.is_cuda();x.data();x.new(2).shape;x.flip();x.flip(dims=0);torch.flip(x,0);x.unsqueeze();x.unsqueeze(0,1);x.permute();torch.max(x,1.0);torch.mean([x]);torch.sum(x,axis=0,keepdims=True);torch.randint(0,1,2);torch.full(2,1);torch.zeros_like((2,));torch.arange(x);torch.eye((2,2));torch.stack(x,x);torch.stack(t for t in x)".split(";"):
    try:
        y = eval(e); print(e, type(y).__name__ if callable(y) else y)
    except Exception as err:
        print(e, type(err).__name__, " ".join(str(err).split()[:5]))
