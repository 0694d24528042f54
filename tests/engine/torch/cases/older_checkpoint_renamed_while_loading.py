import torch
import torch.nn as nn

class Scale(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2))

    def _load_from_state_dict(self, state, prefix, *others):
        state[prefix + "weight"] = state.pop(prefix + "gamma")
        super()._load_from_state_dict(state, prefix, *others)
net = nn.Sequential(Scale())
net.register_load_state_dict_post_hook(lambda module, keys: print(keys))
net.register_state_dict_post_hook(lambda module, state, prefix, metadata: state.update(epoch=3))
saved = {"module.0.gamma": torch.zeros(2), "module.0.old": 1, "head.bias": 2}
nn.modules.utils.consume_prefix_in_state_dict_if_present(saved, "module.")
net.load_state_dict(saved, strict=False)
print(list(saved), *net.state_dict().items())
