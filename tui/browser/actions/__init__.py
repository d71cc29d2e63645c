"""What the main screen's keys do. Each function asks what it must, then calls the engine."""
