"""Native code: flat arrays in, flat arrays filled."""
