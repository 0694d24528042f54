import torch
import torch.nn as nn
import torch.nn.functional as F
from torch.nn.parameter import Parameter
from torch.nn.modules.module import Module
from torch.autograd import Variable


class GAT(Module):
    def __init__(self, n_in, n_out):
        super().__init__()
        self.W = Parameter(torch.FloatTensor(n_in, n_out))
        self.a = Parameter(torch.Tensor(2 * n_out, 1))
        self.register_parameter("bias", None)
        self.W.data.uniform_(-0.1, 0.1)
        nn.init.xavier_uniform_(self.a.data, gain=nn.init.calculate_gain("leaky_relu", 0.2))

    def forward(self, h, adj):
        Wh = torch.mm(h, self.W)
        e = F.leaky_relu(Wh @ self.a[: Wh.size(1)] + (Wh @ self.a[Wh.size(1) :]).T, negative_slope=0.2)
        attention = F.softmax(torch.where(adj > 0, e, -9e15 * torch.ones_like(e)), dim=1)
        return F.elu(F.dropout(attention, 0.5, training=self.training) @ Wh)


edges = torch.tensor([[0, 1, 2], [1, 2, 0]])
adj = torch.eye(3)
adj[edges[0], edges[1]] = 1
out = GAT(4, 2)(Variable(torch.randn(3, 4)), adj)
print(out.shape, type(out.grad_fn).__name__, F.nll_loss(F.log_softmax(out, dim=1)[adj[0].bool()], torch.tensor([0, 1])).shape)
