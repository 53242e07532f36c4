"""Measurements of fastmine against its peers. `python -m benchmarks --help` lists them."""
