"""Several models on the same rows: the leaderboard and the HTML report."""
