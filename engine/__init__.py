"""What each action does. No Textual, no printing."""
