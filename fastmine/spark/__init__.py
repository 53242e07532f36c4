"""Itemsets, rules, partners, recommendations and linear models on Spark data frames.

`chunks`, `planning`, `shards`, `rule_splits` and `model_columns` hold the method, and know nothing
of Spark. The other modules carry it out there, and import pyspark only when they are called.
"""

from fastmine.spark.itemsets import frequent_itemsets
from fastmine.spark.models import fit
from fastmine.spark.pairs import partners
from fastmine.spark.recommending import recommend
from fastmine.spark.rules import association_rules

__all__ = ["association_rules", "fit", "frequent_itemsets", "partners", "recommend"]
