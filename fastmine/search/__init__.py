"""The drivers of the search kernels: options, set-up, threads, limits and packed results."""
