"""Sessions kept past Claude's cleanup, and bundles that carry them elsewhere."""
