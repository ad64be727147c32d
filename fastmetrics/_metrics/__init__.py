"""The public functions that return one score or one curve."""
