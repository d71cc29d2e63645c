"""The catalog of branches, their turns, and new sessions made from old ones."""
