"""What users come to do. Each task reads its arguments, runs passes and returns a result."""
