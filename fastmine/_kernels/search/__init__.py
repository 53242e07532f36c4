"""Kernels that search for frequent itemsets."""
