"""The tables that measure the search for itemsets and rules."""
