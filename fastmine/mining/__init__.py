"""Searches for itemsets and rules, and their results."""
