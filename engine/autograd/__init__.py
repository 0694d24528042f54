"""Nodes, saved tensors, version counters and the backward pass."""
