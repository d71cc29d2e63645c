"""The copies that checks run in, and the results that they gave."""
