"""The plugin for Claude Code, whose files are in `mod/`, and its installing."""
