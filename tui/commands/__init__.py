"""The app's actions as subcommands."""
