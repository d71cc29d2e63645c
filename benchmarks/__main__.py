"""Runs the named parts, or all of them, and prints a Markdown table for each."""

import platform
import sys

from benchmarks import diffing, reading, snapshotting
from benchmarks.corpus import CORPORA

wanted = sys.argv[1:] or [*CORPORA, "snapshots", "diff"]
if unknown := set(wanted) - {*CORPORA, "snapshots", "diff"}:
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join(CORPORA)}, snapshots, diff.")
print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}", flush=True)
if corpora := [name for name in wanted if name in CORPORA]:
    reading.report(corpora)
if "snapshots" in wanted:
    snapshotting.report()
if "diff" in wanted:
    diffing.report()
