"""Rows that arrive batch by batch, and the saved state of those seen so far."""
