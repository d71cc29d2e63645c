"""Keeping the snapshot store within its budget."""
