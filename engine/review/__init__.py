"""Reviewing what is uncommitted: reading it, deciding, commenting and committing."""
