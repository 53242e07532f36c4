"""The only importer of Numba, and every use of its private parts, which any release may change.

It is imported when a kernel has to be compiled, and not before.
"""
