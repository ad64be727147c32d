"""What the errors look like: findings, and the worst rows."""
