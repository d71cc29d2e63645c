"""Each benchmark has two sizes: the one whose figures are published, and a tiny one for CI.

A tiny run makes every assertion about results that a full one makes. Its times mean nothing.
"""

import os
from typing import TypeVar

T = TypeVar("T")
TINY = bool(os.environ.get("BENCH_TINY"))


def sized(full: T, *, tiny: T) -> T:
    return tiny if TINY else full


def rounds(full: int) -> int:
    """How often to repeat a measurement."""
    return sized(full, tiny=1)
