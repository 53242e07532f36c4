"""Validated values: the item matrix, transactions and design matrices."""
