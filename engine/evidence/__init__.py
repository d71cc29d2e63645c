"""What is known of the changes a turn made. `witness` is where to ask."""
