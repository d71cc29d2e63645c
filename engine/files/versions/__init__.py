"""One file's versions through time, over all sessions. Start at `reading.versions_of`."""
