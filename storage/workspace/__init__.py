"""Snapshots, checkpoints, plans, the journal and worktrees."""
