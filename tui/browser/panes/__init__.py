"""The panes of the main screen. Each owns its state, and none knows another."""
