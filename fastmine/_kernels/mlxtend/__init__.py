"""Kernels that make the objects which mlxtend code expects."""
