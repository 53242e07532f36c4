"""Kernels that generate, prune and apply association rules."""
