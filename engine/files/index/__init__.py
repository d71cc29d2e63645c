"""Which turns changed this path? One index of the turn logs, kept in the cache."""
