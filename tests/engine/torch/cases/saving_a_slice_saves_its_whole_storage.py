import io
import pickle

import torch
from torch import nn

table = torch.arange(1000.0)
head, tail = pickle.loads(pickle.dumps([table[:2], table[-2:]]))
print(tail, tail.storage_offset(), tail.untyped_storage().nbytes())
print(len(pickle.dumps(table[:2])) > 4000, len(pickle.dumps(table[:2].clone())) > 4000)

layer = nn.Linear(2, 1)
nn.init.ones_(layer.weight)
file = io.BytesIO()
torch.save({"head": table[:2], "tail": table[-2:], "layer": layer}, file)
file.seek(0)
loaded = torch.load(file, weights_only=False)
first, last = loaded["head"], loaded["tail"]
print(loaded["layer"], loaded["layer"].weight)
file.seek(0)
torch.load(file)
