"""The store of file contents: objects, trees, turn logs and merges."""
