"""Starting and resuming conversations."""
