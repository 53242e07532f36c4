"""Benchmarks of the linear models. Run `python -m benchmarks.models`."""
