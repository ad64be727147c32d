"""Files, read a piece at a time."""
