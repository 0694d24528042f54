"""Storages, tensors and operators. Importing `engine.tensor.operators` gives `Tensor` its methods."""
