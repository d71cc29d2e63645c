"""What is on disk. No Textual, no SDK."""
