"""Kernels that turn text, objects and tables into item matrices, and back."""
