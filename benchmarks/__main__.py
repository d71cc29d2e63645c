"""Runs the named parts, or all of them, and prints a Markdown table for each."""

import platform
import shutil
import sys

from benchmarks import (
    bisecting,
    blaming,
    changes,
    checking,
    committing,
    diffing,
    reading,
    reviewing,
    rewriting,
    scaling,
    snapshotting,
    storing,
    talking,
    timeline,
)
from benchmarks.corpus import CORPORA
from benchmarks.measuring import SCRATCH
from benchmarks.sizes import TINY

PARTS = {
    "snapshots": snapshotting.report,
    "store": storing.report,
    "diff": diffing.report,
    "changes": changes.report,
    "timeline": timeline.report,
    "blame": blaming.report,
    "scaling": scaling.report,
    "review": reviewing.report,
    "commit": committing.report,
    "branch": rewriting.report,
    "checks": checking.report,
    "bisect": bisecting.report,
    "talk": talking.report,
}

wanted = sys.argv[1:] or [*CORPORA, *PARTS]
if unknown := set(wanted) - {*CORPORA, *PARTS}:
    sys.exit(f"Unknown: {', '.join(unknown)}. Choose from {', '.join([*CORPORA, *PARTS])}.")
if TINY:  # the building of their homes must not rot either
    shutil.rmtree(SCRATCH, ignore_errors=True)
print(f"{platform.system()} {platform.machine()}, Python {platform.python_version()}", flush=True)
if corpora := [name for name in wanted if name in CORPORA]:
    reading.report(corpora)
for name, report in PARTS.items():
    if name in wanted:
        report()
