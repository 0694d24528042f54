"""Measurements of speed and size. `python -m benchmarks.service` measures the service."""
