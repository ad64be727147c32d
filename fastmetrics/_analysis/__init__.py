"""What the errors look like: findings, the worst rows, and the data behind the plots."""
