"""What happened in a turn. Its diff, steps, counts, bisect's moments and blame are views of it."""
