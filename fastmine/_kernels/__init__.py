"""The only importer of Numba: flat arrays in, flat arrays filled."""
