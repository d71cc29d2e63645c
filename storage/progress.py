"""How long work says what it is doing and how far it has got."""

from collections.abc import Callable
from typing import NamedTuple


class Doing(NamedTuple):
    """What long work is doing right now."""

    activity: str  # such as "writing files"
    done: int = 0
    total: int = 0  # 0 if the work cannot be counted

    @property
    def share(self) -> float:
        return min(1, self.done / self.total) if self.total else 0

    @property
    def text(self) -> str:
        """The activity, with a percentage if it can be counted: "writing files 40%"."""
        return f"{self.activity} {self.share:.0%}" if self.total else self.activity


# It may be called from a thread, and for every file. It may raise, which cancels the work.
Progress = Callable[[Doing], None]


def unwatched(doing: Doing) -> None:
    """The `Progress` of work that nobody watches."""


def under_heading(heading: str, progress: Progress) -> Progress:
    """A `Progress` for one part of a larger job, which reports as "heading: activity"."""
    return lambda doing: progress(doing._replace(activity=f"{heading}: {doing.activity}"))
