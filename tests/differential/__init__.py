"""Random programs, run on the engine and on real PyTorch, which must agree."""
