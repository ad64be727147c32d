"""Which model is best, and whether the difference is real."""
