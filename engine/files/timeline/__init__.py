"""What happened to a workspace, in order: turns, your edits, commits and operations."""
