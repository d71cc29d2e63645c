"""Forks together with their files: in the same directory, or in a worktree."""
