"""From whatever callers pass to columns that the kernels read in place."""
