import torch

numbers = torch.arange(12)
grid = numbers.view(3, 4)
print(grid[1, 2])
cube = numbers.view(2, 2, 3)
row = grid[2]
print(row.storage_offset())
