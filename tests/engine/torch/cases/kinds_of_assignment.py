import numpy as np
import torch

for e in "x[0]=[1,2,3];x[0]=np.ones(3);x[0,0]=np.float32(1);x[0]=torch.ones(2);x[x>1]=torch.ones(2);x[[0]]=torch.ones(3).double();x[0]=torch.ones(1,1,3);x[[0,0]]+=1;x[x>1][0]=9;x.shape=(3,2);x.T[0]=7;x.T+=1;x+=torch.ones(2,2,3);x[0]=None;x[0]='a';x.data[0]=3;x.dtype=torch.int;x.device='cpu';x.grad_fn=None;x.is_leaf=True;x.volatile=True;x.name='a';x.foo=1;x@=torch.ones(3,3);x**=2;x//=2;x&=x;x[:,0],x[:,1]=1,2;x.real=x+1;x[0,0]=torch.ones(1);x[0,0]=torch.ones(2);x[:]=x.flip(0);x[1:]=x[:-1];del x.grad;x.requires_grad=1;x.requires_grad_=True".split(";"):
    x = torch.arange(6.).view(2, 3)
    try:
        exec(e); print(e, x.tolist(), x._version)
    except Exception as err:
        print(e, type(err).__name__, str(err).split()[:5])
