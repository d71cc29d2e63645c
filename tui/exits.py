"""What the app can hand back to the command that started it."""

WANTS_DEMO = "demo"
