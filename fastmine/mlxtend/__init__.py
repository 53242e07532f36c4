"""mlxtend's frequent-pattern calls, with its signatures and frames, on fastmine's kernels."""

from fastmine.mlxtend.frequent_patterns import apriori, association_rules, fpgrowth, fpmax, hmine
from fastmine.mlxtend.preprocessing import TransactionEncoder

__all__ = ["TransactionEncoder", "apriori", "association_rules", "fpgrowth", "fpmax", "hmine"]
