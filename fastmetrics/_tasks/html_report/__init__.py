"""One page on several models."""
