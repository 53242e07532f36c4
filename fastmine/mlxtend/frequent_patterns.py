"""What `mlxtend.frequent_patterns` has."""

from fastmine.mlxtend._itemsets import apriori, fpgrowth, fpmax, hmine
from fastmine.mlxtend._rules import association_rules

__all__ = ["apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
