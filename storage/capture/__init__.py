"""Taking a snapshot of a workspace."""
