"""Making a copy of a project run: its dependencies, and what in them names the original."""
