"""Counts what some work costs, in a way that no machine's speed can change."""

import sys
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache

_counting = []


@dataclass
class Cost:
    opened: list[str] = field(default_factory=list)  # files, by path
    git_runs: list[list[str]] = field(default_factory=list)

    def files_under(self, folder):
        return [path for path in self.opened if path.startswith(f"{folder}/")]


@contextmanager
def counted():
    """The files that this process opens meanwhile, and the runs of git that it starts."""
    _listen()
    _counting.append(cost := Cost())
    try:
        yield cost
    finally:
        _counting.pop()


@cache  # an audit hook cannot be removed
def _listen():
    sys.addaudithook(_note)


def _note(event, arguments):
    for cost in _counting:
        if event == "open":
            cost.opened.append(str(arguments[0]))
        elif event == "subprocess.Popen" and str(arguments[1][0]).endswith("git"):
            cost.git_runs.append(arguments[1])
