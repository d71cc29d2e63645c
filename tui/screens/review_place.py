"""Where the person is in a review, and which of its hunks they have chosen to see."""

from dataclasses import dataclass, field
from typing import NamedTuple

from turnback.engine.review.review import Review
from turnback.engine.review.reviewed_file import ReviewedFile
from turnback.engine.trials.check import Checked
from turnback.storage.text.picked_lines import Line

UNCOMMITTED, AS_ONE = "uncommitted", "all as one"


@dataclass
class Place:
    """Where the person was, for coming back."""

    path: str = ""
    row: int = 0
    since: str = ""  # where the git branch starts, while its commits are listed
    reading: str = UNCOMMITTED  # or AS_ONE, or one of those commits
    only: str = ""  # a session's id, or "unread"
    message: str = ""  # of a commit that was refused
    verdicts: dict[str, Checked] = field(default_factory=dict)  # of the last check, by commit


class Pointed(NamedTuple):
    """What the cursor is on."""

    file: ReviewedFile
    hunks: list[str]
    lines: frozenset[Line] = frozenset()  # changed ones that are selected, if any are
    span: frozenset[Line] = frozenset()  # all under the cursor or the selection
    thread: str = ""  # the id of the one whose row the cursor is on


def hunks_in_view(review: Review, file: ReviewedFile, place: Place) -> list[str]:
    """The ids of the file's hunks that pass the person's filter."""
    if not place.only:
        return list(file.hunks)
    if place.only == "unread":
        return file.unread
    return [
        name
        for name in file.hunks
        if any(writer.id == place.only for writer in review.writers_of(file.path, name))
    ]
