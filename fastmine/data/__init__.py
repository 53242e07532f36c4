"""Validated values: the item matrix, labels, groups and baskets. Kernels trust them."""
