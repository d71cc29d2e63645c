"""One file through time, over all sessions of its workspace. `reading` is where to ask."""
