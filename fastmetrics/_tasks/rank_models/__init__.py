"""Which model wins across many data sets."""
