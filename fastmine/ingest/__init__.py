"""Lists, one-hot data, order lines and attributes, turned into baskets."""
