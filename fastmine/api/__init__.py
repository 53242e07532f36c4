"""The thin public API: `Transactions`, `Itemsets`, `Rules` and the functions that give them."""
