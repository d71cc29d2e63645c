"""Claude's files -> records -> turns -> branches. The only place that knows their format."""
