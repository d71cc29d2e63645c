"""Talking to an agent: writing prompts, and answering what it asks."""
