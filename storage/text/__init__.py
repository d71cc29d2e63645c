"""How two texts differ, and how two changes to one text are joined."""
