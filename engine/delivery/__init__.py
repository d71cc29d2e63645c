"""Prompts for sessions that are open in the person's own `claude`, by way of the plugin."""
