"""`make bench`. docs/appendix/benchmarks.md explains each figure."""
