"""The algorithms that minimise an objective."""
