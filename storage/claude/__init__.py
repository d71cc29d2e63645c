"""The rest of Claude's folder: settings, processes, tasks and backups."""
