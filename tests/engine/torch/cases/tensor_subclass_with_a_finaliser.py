import torch


class My(torch.Tensor):
    def __new__(cls, x):
        return super().__new__(cls, x)

    def __init__(self, x):
        super().__init__()
        self.n = 1

    def __del__(self):
        print("del")


m = My([1.0, 2])
print(m.n)
del m
print("after")
