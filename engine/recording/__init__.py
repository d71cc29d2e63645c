"""Snapshots around turns, and the hooks that ask for them."""
