"""Delimited text to cells, and cells to codes, integers or strings."""
