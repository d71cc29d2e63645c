"""The directories of forks that have their own files."""
