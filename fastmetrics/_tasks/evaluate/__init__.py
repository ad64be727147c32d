"""Many metrics at once, overall and by group."""
