"""Finding turns by their words."""
