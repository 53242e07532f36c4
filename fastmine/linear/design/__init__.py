"""Design matrices: the rows and columns that a linear model is fitted to."""
