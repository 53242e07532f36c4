"""Kernels that cut baskets into the shards of a distributed search."""
