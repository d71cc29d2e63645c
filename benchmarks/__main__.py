"""Runs the named parts, or all of them, and prints a Markdown table for each."""

import platform
import sys

from benchmarks import bisecting, blaming, changes, diffing, reading, snapshotting, storing
from benchmarks.corpus import CORPORA

wanted = sys.argv[1:] or [*CORPORA, "snapshots", "store", "diff", "changes", "blame", "bisect"]
if unknown := set(wanted) - {*CORPORA, "snapshots", "store", "diff", "changes", "blame", "bisect"}:
    known = f"{', '.join(CORPORA)}, snapshots, store, diff, changes, blame, bisect"
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {known}.")
print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}", flush=True)
if corpora := [name for name in wanted if name in CORPORA]:
    reading.report(corpora)
if "snapshots" in wanted:
    snapshotting.report()
if "store" in wanted:
    storing.report()
if "diff" in wanted:
    diffing.report()
if "changes" in wanted:
    changes.report()
if "blame" in wanted:
    blaming.report()
if "bisect" in wanted:
    bisecting.report()
