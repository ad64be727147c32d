"""Passes over the rows, and the catalogue of metrics that they serve."""
