"""Association rules: generating, measuring, testing, pruning and recommending."""
