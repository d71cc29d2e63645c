"""What changes a user's files: undo, redo, rewind and adopt."""
