"""What the agent changed in each turn. `reader` is where to ask."""
