"""What the rest stands on: the compiled kernels, threads and optional libraries."""
