"""`make bench`. docs/benchmarks.md explains each figure."""
