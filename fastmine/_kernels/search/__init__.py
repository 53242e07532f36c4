"""Kernels that search for frequent itemsets.

An *item* is a rank: 0 is the most frequent. Each itemset has one *owner*, its last-ranked item.
A *support* is a number of baskets, not a fraction, and *minsup* is the least that is frequent.

A *frame* holds an itemset's projected database: the baskets that contain it, reduced to the items
still frequent there. Those are numbered afresh as *slots*: first the *candidates*, which may extend
the itemset, then the *eliminated* items, which belong to other branches and only show that it is
not closed or maximal. Candidate `j` is extended by the slots before `j` alone, so each itemset is
reached once.
"""
