"""Changing a user's files: plan, journal and apply."""
