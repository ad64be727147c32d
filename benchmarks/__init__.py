"""Benchmarks: `python -m benchmarks` prints the tables; `pytest benchmarks` records them."""
